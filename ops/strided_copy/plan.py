"""Chooses the kernel for a copy. A pure function of the two layouts."""

import math
from collections.abc import Sequence

from kernelvet.ops.launching import Launch
from kernelvet.ops.strided_copy.axes import Copy, simplify
from kernelvet.ops.strided_copy.direct import plan_direct
from kernelvet.ops.strided_copy.runs import plan_runs
from kernelvet.ops.strided_copy.tile_shape import TILE_BYTES
from kernelvet.ops.strided_copy.tiled import plan_tiled
from kernelvet.ops.strided_copy.transposed import plan_transposed

MIN_TILED_WORDS = 1 << 20  # below this, the direct kernel's quicker start wins
MIN_TRANSPOSED_WORDS = 3 << 18  # likewise
MIN_IN_ORDER_WORDS = 1 << 22  # likewise, if it reads x in order
ENOUGH_TILES = 384  # to give every multiprocessor several
BLOCK_WORDS = 512
LONG_RUN_BYTES = 128
MANY_RUNS, SHORT_RUN_WORDS = 24, 40
L2_BYTES = 1 << 22  # the share of the cache that x may count on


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
    if words == 1:
        return plan_direct(copy)
    gains_from_tiles = tile_bytes is None and _gains_from_tiles(copy, words)
    if (gains_from_tiles or tile_bytes == 0) and (launch := plan_runs(copy)):
        return launch
    may_transpose = (
        words >= MIN_TRANSPOSED_WORDS if tile_bytes is None else tile_bytes >= TILE_BYTES
    )
    if may_transpose and (launch := plan_transposed(copy)):
        return launch
    if gains_from_tiles:
        tile_bytes = min(words * copy.word // ENOUGH_TILES, TILE_BYTES)
    if tile_bytes and (launch := plan_tiled(copy, tile_bytes)):
        return launch
    return plan_direct(copy)


def _gains_from_tiles(copy: Copy, words: int) -> bool:
    """Whether reading x in out's order would waste more than a tile's slower start."""
    if words < MIN_TILED_WORDS:
        return False
    _, source, target = copy.axes[0]
    if copy.leaves_gaps:  # the stores cost most, so the loads may be wasteful
        return copy.open_runs > MANY_RUNS or copy.out_run > SHORT_RUN_WORDS * copy.word
    if copy.repeats and not _repeats_are_cached(copy):
        return True
    if not copy.window(copy.extents)[1]:  # no two words of x lie close together
        return copy.repeats and source != 0
    if copy.open_runs > 1 or (source and copy.window(_first_words(copy))[0] < LONG_RUN_BYTES):
        return True
    # Narrow words keep up one by one only where gaps spread them out.
    is_dense = copy.word < 4 and target == copy.word and abs(source) < 4
    return is_dense and words >= MIN_IN_ORDER_WORDS


def _repeats_are_cached(copy: Copy) -> bool:
    """Whether the cache serves the words that x repeats as well as a tile would."""
    last = max(a for a, axis in enumerate(copy.axes) if not axis.source)
    return copy.word >= 8 and copy.x_words(last) * copy.word <= L2_BYTES


def _first_words(copy: Copy) -> list[int]:
    """The box that the direct kernel's first block moves, roughly."""
    box, room = [], BLOCK_WORDS
    for extent in copy.extents:
        box.append(min(extent, room))
        room //= box[-1]
    return box
