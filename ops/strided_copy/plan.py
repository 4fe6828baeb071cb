"""Chooses the kernel for a copy. A pure function of the two layouts."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import Copy, Launch, simplify
from kernelvet.ops.strided_copy.direct import plan_direct
from kernelvet.ops.strided_copy.tile_shape import window, x_order
from kernelvet.ops.strided_copy.tiled import plan_tiled

MIN_TILED_BYTES = 1 << 22  # below this, the direct kernel's quicker start wins
TILE_BYTES = 16384
ENOUGH_TILES = 256  # to give every multiprocessor several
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
    if tile_bytes is None:
        tile_bytes = _best_tile_bytes(copy)
    return (tile_bytes and copy.axes and plan_tiled(copy, tile_bytes)) or plan_direct(copy)


def _best_tile_bytes(copy: Copy) -> int:
    words = math.prod(axis.extent for axis in copy.axes)
    if words * max(copy.word, 4) < MIN_TILED_BYTES or _streams(copy):
        return 0
    return min(words * copy.word // ENOUGH_TILES, TILE_BYTES)


def _streams(copy: Copy) -> bool:
    """Whether reading x in out's order wastes nothing that a tile would save."""
    order = x_order(copy.axes)
    if len(order) < len(copy.axes):
        return False  # a tile reads once what it repeats
    extents = [axis.extent for axis in copy.axes]
    if not window(copy, order, extents)[1]:
        return True  # no two words of x lie close together
    inner = copy.axes[order[0]]
    sweep = max(2 * copy.word, abs(inner.source) + copy.axes[0].target)
    return (
        sweep >= 6
        and math.prod(extents[: order[0]]) <= (FEW_RUNS if copy.word >= 4 else 1)
        and inner.extent * copy.word >= LONG_RUN_BYTES
    )
