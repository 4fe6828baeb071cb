"""Chooses the kernel for a copy. A pure function of the two layouts."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import Copy, simplify
from kernelvet.ops.strided_copy.direct import plan_direct
from kernelvet.ops.strided_copy.launch import Launch
from kernelvet.ops.strided_copy.tiled import plan_tiled

# Below either of these, the direct kernel's quicker start wins.
MIN_TILED_WORDS = 1 << 19
MIN_TILED_BYTES = 5 << 19

TILE_BYTES = 16384
ENOUGH_TILES = 384  # to give every multiprocessor several
ENOUGH_WORDS = 1 << 15  # to give every multiprocessor a large block of the direct kernel
LONG_RUN_BYTES = 128
FEW_RUNS = 12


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
    streams = _streams(copy)
    is_large = words >= MIN_TILED_WORDS and words * copy.word >= MIN_TILED_BYTES
    if tile_bytes is None and is_large and not streams:
        tile_bytes = min(words * copy.word // ENOUGH_TILES, TILE_BYTES)
    if tile_bytes and words > 1 and (launch := plan_tiled(copy, tile_bytes)):
        return launch
    # A larger block finds more of its scattered reads in its own cache.
    return plan_direct(copy, threads=128 if streams or words < ENOUGH_WORDS else 256)


def _streams(copy: Copy) -> bool:
    """Whether reading x in out's order wastes nothing that a tile would save."""
    if len(copy.x_order) < len(copy.axes):
        return False  # a tile reads once what it repeats
    if not copy.window(copy.extents)[1]:
        return True  # no two words of x lie close together
    a = copy.x_order[0]
    extent, source, target = copy.axes[a]
    if extent * copy.word < LONG_RUN_BYTES:
        return False
    if copy.word >= 4:
        return math.prod(copy.extents[:a]) <= FEW_RUNS
    # Narrow words keep up only where gaps spread them out.
    return a == 0 and (target > copy.word or abs(source) >= 4)
