"""Chooses the kernel for a copy. A pure function of the two layouts."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import CHUNK, Copy, simplify
from kernelvet.ops.strided_copy.direct import plan_direct
from kernelvet.ops.strided_copy.launch import Launch
from kernelvet.ops.strided_copy.tiled import plan_tiled

# Below these, the direct kernel's quicker start wins.
MIN_TILED_WORDS = 1 << 19
MIN_TILED_BYTES = 5 << 19

TILE_BYTES = 16384
ENOUGH_TILES = 384  # to give every multiprocessor several
BLOCK_WORDS = 512
LONG_RUN_BYTES = 128
FEW_RUNS = 12
L1_BYTES, L2_BYTES = 1 << 16, 1 << 22  # the share of each that x may count on


def plan_copy(
    shape: Sequence[int],
    x_strides: Sequence[int],
    out_strides: Sequence[int],
    itemsize: int,
    x_address: int,
    out_address: int,
    tile_bytes: int | None = None,
) -> Launch:
    """The launch for a copy that is not empty. Addresses matter only modulo SECTOR."""
    copy = simplify(shape, x_strides, out_strides, itemsize, x_address, out_address)
    words = math.prod(copy.extents)
    if tile_bytes is None and _gains_from_tiles(copy, words):
        tile_bytes = min(words * copy.word // ENOUGH_TILES, TILE_BYTES)
    if tile_bytes and words > 1 and (launch := plan_tiled(copy, tile_bytes)):
        return launch
    return plan_direct(copy)


def _gains_from_tiles(copy: Copy, words: int) -> bool:
    """Whether reading x in out's order would waste more than a tile's slower start."""
    if words < MIN_TILED_WORDS:
        return False
    # How many runs of x a pass in out's order has open at once.
    runs = math.prod(copy.extents[: copy.x_order[0]]) if copy.x_order else 1
    if words * copy.word < MIN_TILED_BYTES and runs < BLOCK_WORDS:
        return False
    if copy.repeats and not _repeats_are_cached(copy):
        return True
    if not copy.window(copy.extents)[1]:  # no two words of x lie close together
        return copy.repeats and copy.axes[0].source != 0
    if copy.window(_first_words(copy))[0] < LONG_RUN_BYTES:
        return True
    if copy.word >= 4:
        return runs > FEW_RUNS
    # Narrow words keep up one by one only where gaps spread them out.
    _, source, target = copy.axes[0]
    return runs > 1 or (target == copy.word and abs(source) < 4)


def _repeats_are_cached(copy: Copy) -> bool:
    """Whether a cache serves the words that x repeats as well as a tile would."""
    if copy.word == CHUNK:
        return all(source or target <= L2_BYTES for _, source, target in copy.axes)
    return copy.word >= 4 and copy.x_bytes <= L1_BYTES


def _first_words(copy: Copy) -> list[int]:
    """The box that the direct kernel's first block moves, roughly."""
    box, room = [], BLOCK_WORDS
    for extent in copy.extents:
        box.append(min(extent, room))
        room //= box[-1]
    return box
