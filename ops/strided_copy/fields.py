"""The fields of the structs that several plans share."""

from collections.abc import Sequence
from itertools import pairwise

from kernelvet.ops.alignment import ceil_div, even_share, round_up
from kernelvet.ops.fast_division import divider
from kernelvet.ops.strided_copy.axes import Axis, Copy, reach

MAX_TILE_RANK = 8


def is_plain(copy: Copy) -> bool:
    """Whether every axis runs forwards on both sides, and 32 bits and 8 axes describe it."""
    return (
        copy.x_start == copy.out_start == 0
        and all(axis.source > 0 for axis in copy.axes)
        and len(copy.axes) <= MAX_TILE_RANK
        and max(reach(copy.axes)) < 1 << 31
    )


def axes_fields(axes: Sequence[Axis], max_rank: int = MAX_TILE_RANK, bits: int = 32) -> list[int]:
    """An `Axes<Index, max_rank>`."""
    axes = axes or [Axis(1, 0, 0)]
    fields = [len(axes) - 1, axes[0].source, axes[0].target]
    for (extent, source, target), outer in pairwise(axes):
        fields += divider(extent, bits)
        fields += (outer.source - extent * source, outer.target - extent * target)
    return fields + [0] * (5 * (max_rank - len(axes)))


def sweep_fields(
    rows: int, columns: int, threads: int, lanes: int, multiple: int = 1, repeat: int = 1
) -> list[int]:
    """A `Sweep` with about `lanes` neighbouring threads on one row, in that multiple.

    Where it can, a thread keeps to columns that are a multiple of `repeat` apart.
    """
    passes = max(round(columns / lanes), 1)
    lanes = min(round_up(ceil_div(columns, passes), multiple), threads) or 1
    row_step = even_share(rows, threads // lanes)
    column_step = threads // lanes // row_step * lanes
    if repeat <= column_step < columns:
        column_step -= column_step % repeat
    return [rows, columns, *divider(lanes), *divider(row_step), column_step]
