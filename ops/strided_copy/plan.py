"""Chooses the kernel for a copy. A pure function of the two layouts."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import CHUNK, Copy, Launch, simplify
from kernelvet.ops.strided_copy.direct import plan_direct
from kernelvet.ops.strided_copy.tile_shape import window, x_order
from kernelvet.ops.strided_copy.tiled import plan_tiled

MIN_TILED_WORDS = 512
LONG_ROW_BYTES = 128


def plan_copy(
    shape: Sequence[int],
    x_strides: Sequence[int],
    out_strides: Sequence[int],
    itemsize: int,
    x_address: int,
    out_address: int,
) -> Launch:
    """The launch for a copy that is not empty. Addresses matter only modulo CHUNK."""
    copy = simplify(shape, x_strides, out_strides, itemsize, x_address, out_address)
    return (_gains_from_tiles(copy) and plan_tiled(copy)) or plan_direct(copy)


def _gains_from_tiles(copy: Copy) -> bool:
    extents = [axis.extent for axis in copy.axes]
    if math.prod(extents) < MIN_TILED_WORDS:
        return False
    order = x_order(copy.axes)
    if order and not window(copy, order, extents)[1]:
        return False  # no two words of x lie close together
    inner = copy.axes[0]
    return not (
        abs(inner.source) == inner.target == CHUNK and inner.extent * CHUNK >= LONG_ROW_BYTES
    )
