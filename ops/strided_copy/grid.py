"""The order in which blocks take tiles."""

import math
import struct
from dataclasses import dataclass

from kernelvet.ops.alignment import ceil_div
from kernelvet.ops.fast_division import divider
from kernelvet.ops.strided_copy.axes import Copy
from kernelvet.ops.strided_copy.rows import Rows
from kernelvet.ops.strided_copy.stores import Stores

MAX_CUTS = 3
MAX_OUTER_RANK = 20
CACHED_TILES = 256  # the last of this many still finds in the cache what the first left there

_HEAD = struct.Struct("3q")
_CUT = struct.Struct("4q6I")
_NO_CUT = _CUT.pack(0, 0, 0, 0, *divider(1), 0, 0, 0)
_OUTER_AXIS = struct.Struct("2q3I4x")


@dataclass(frozen=True)
class Grid:
    counts: list[int]  # of tiles, on each axis
    cuts: list[int]  # the axes that vary fastest
    outer: list[int]


def plan_grid(copy: Copy, rows: Rows) -> Grid:
    """Tiles that share sectors or repeat each other run together, and meet in the cache."""
    counts = [
        ceil_div(extent - size, step) + 1
        for extent, size, step in zip(copy.extents, rows.tile, rows.steps, strict=True)
    ]
    several = [a for a, count in enumerate(counts) if count > 1]
    next_in_x = [a for a in copy.x_order if counts[a] > 1][:1]
    cuts = list(dict.fromkeys(several[:1] + next_in_x + [a for a in several if rows.tile[a] > 1]))
    if cuts and counts[cuts[0]] > CACHED_TILES:
        cuts.sort(key=lambda a: counts[a])
    outer = sorted((a for a in several if a not in cuts), key=lambda a: a in copy.x_order)
    repeats_late = outer and outer[0] not in copy.x_order
    if repeats_late and len(cuts) < MAX_CUTS and math.prod(counts[a] for a in cuts) > CACHED_TILES:
        cuts.insert(0, outer.pop(0))
    return Grid(counts, cuts, outer)


def pack_grid(copy: Copy, rows: Rows, stores: Stores, grid: Grid) -> bytes:
    below = sum((n - 1) * min(axis.source, 0) for n, axis in zip(rows.tile, copy.axes, strict=True))
    parts = [_HEAD.pack(copy.x_start + below, copy.out_start, len(grid.outer))]
    for a in grid.cuts:
        (extent, source, target), size, step = copy.axes[a], rows.tile[a], rows.steps[a]
        back = (grid.counts[a] - 1) * step + size - extent
        moves = step * source, step * target, back * source, back * target
        seamless = rows.seamless and a == rows.rank - 1
        skipped_rows = back * stores.row_count // size if a in stores.row_order[-1:] else 0
        skipped = skipped_rows, back * target if seamless else 0
        parts.append(_CUT.pack(*moves, *divider(grid.counts[a]), *skipped, seamless))
    parts.append(_NO_CUT * (MAX_CUTS - len(grid.cuts)))
    for a in grid.outer:
        extent, source, target = copy.axes[a]
        parts.append(_OUTER_AXIS.pack(source, target, *divider(extent)))
    parts.append(bytes(_OUTER_AXIS.size * (MAX_OUTER_RANK - len(grid.outer))))
    return b"".join(parts)
