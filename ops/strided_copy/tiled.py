"""Plans a launch of tiled.cu. tiled_plan.cuh explains the terms and the fields."""

import math
import struct
from collections.abc import Sequence
from enum import IntEnum

from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.strided_copy.axes import (
    CHUNK,
    Axis,
    Copy,
    Launch,
    alignment,
    axes_fields,
    ceil_div,
)
from kernelvet.ops.strided_copy.rows import Rows, lay_out_rows
from kernelvet.ops.strided_copy.stage import NO_SWIZZLE, lay_out_stage, swizzle_shift
from kernelvet.ops.strided_copy.tile_shape import choose_tile, x_order

THREADS = 0
DENSE = 1
OUTER = 0
UNSW = True
LOAD_LANES = 32
STORE_LANES = 16
MAX_SHARED_BYTES = 48 * 1024
MIN_SHARED = 0
MAX_TILE_RANK = 8
MAX_OUTER_RANK = 12
CUTS = 3
CACHED_TILES = 256  # this many in a row are sure to find what the first left in the cache
PACK = True

_SPANS = struct.Struct("2q")
_CUT = struct.Struct("4q6I")
_NO_CUT = _CUT.pack(0, 0, 0, 0, *divider(1), 0, 0, 0)
_OUTER_AXIS = struct.Struct("2q3I4x")


class Gather(IntEnum):
    SCATTERED = 0
    UNSWIZZLED = 1
    PACKED = 2
    IN_ORDER = 3
    REPEATED = 4


def plan_tiled(copy: Copy, tile_bytes: int) -> Launch | None:
    """None if a tile of about that size is past the kernel's limits."""
    order = x_order(copy.axes)
    rows = lay_out_rows(copy, choose_tile(copy, order, tile_bytes))
    stage = lay_out_stage(copy, order, rows)
    tile = rows.tile
    staged = [Axis(*axis) for axis in zip(tile, stage.strides, (t for _, _, t in copy.axes), strict=True)]
    columns = staged[: rows.rank]
    # Rows that are neighbours in the stage go first. A cut axis goes last, to be skipped as a block.
    row_order = sorted(
        (a for a in range(rows.rank, len(tile)) if tile[a] > 1),
        key=lambda a: (not stage.strides[a], tile[a] < copy.axes[a].extent, abs(stage.strides[a])),
    )
    row_axes = [staged[a] for a in row_order]
    row_count = math.prod(axis.extent for axis in row_axes)
    period = rows.words // columns[-1].extent
    column_table = stage.size + 8 * row_count
    shared_bytes = max(column_table + 4 * 3 * (period + 3 * CHUNK), MIN_SHARED)
    cuts, outer = _grid_axes(copy, order, rows)

    x_start, x_low, x_high, first_word, reach = copy.x_start, copy.x_start, copy.x_start, 0, 0
    for (extent, source, target), size, stride in zip(copy.axes, tile, stage.strides, strict=True):
        reach += (size - 1) * (abs(source) + target)
        if source < 0:
            x_start += (size - 1) * source
            x_low += (extent - 1) * source
            first_word -= (size - 1) * stride
        else:
            x_high += (extent - 1) * source
    if (
        reach >= 1 << 30
        or shared_bytes > MAX_SHARED_BYTES
        or len(cuts) > CUTS
        or len(outer) > MAX_OUTER_RANK
        or max(len(stage.windows), len(row_axes), len(columns)) > MAX_TILE_RANK
    ):
        return None

    swizzle = swizzle_shift(columns, CHUNK // copy.word if rows.granule else 1)
    gather = _choose_gather(copy, rows, columns, row_order)
    if gather is Gather.IN_ORDER:
        swizzle = NO_SWIZZLE
    if gather is Gather.SCATTERED and copy.word < 4 and swizzle == NO_SWIZZLE and UNSW:
        gather = Gather.UNSWIZZLED
    threads = THREADS or (256 if not rows.granule or (copy.word > 1 and math.prod(tile) * copy.word >= 12000) else 128)
    x_bytes = copy.word * math.prod(copy.axes[a].extent for a in order)
    pack = 4 // copy.word if gather is Gather.PACKED else 1
    row_bytes = rows.words * copy.word
    last = rows.rank - 1
    fields = [
        len(outer),
        swizzle,
        stage.window_bytes,
        DENSE * (x_high - x_low < 1.25 * x_bytes),
        max(stage.window_bytes - 15 + sum((n - 1) * s for n, s, _ in stage.windows), 0),
        stage.window_bytes - 1 + sum((n - 1) * s for n, s, _ in stage.windows),
        stage.window_bytes - 1 + sum((n - 1) * t for n, _, t in stage.windows),
        first_word,
        stage.size,
        column_table,
        gather,
        row_axes[0].target if row_axes else 0,
        *divider(period),
        columns[-1].source,
        rows.granule - 1,
        row_bytes - rows.granule + 1 if rows.granule else 0,
        rows.steps[last] * copy.axes[last].target,
        rows.words - rows.loose,
        *_sweep(math.prod(axis.extent for axis in stage.windows), stage.window_chunks, LOAD_LANES, threads),
        *_sweep(row_count // pack, _chunks(copy, rows), STORE_LANES, threads, 2),
        *_sweep(row_count, rows.loose, threads, threads),
        *axes_fields(stage.windows, MAX_TILE_RANK),
        *axes_fields(row_axes, MAX_TILE_RANK),
        *axes_fields(columns, MAX_TILE_RANK),
        0,
    ]
    blocks = 1
    parts = [_SPANS.pack(x_start, copy.out_start)]
    for a in cuts:
        (extent, source, target), size, step = copy.axes[a], tile[a], rows.steps[a]
        tiles = ceil_div(extent - size, step) + 1
        back = (tiles - 1) * step + size - extent
        seamless = rows.seamless and a == last
        skipped_rows = back * row_count // size if a in row_order[-1:] else 0
        moves = (step * source, step * target, back * source, back * target)
        parts.append(_CUT.pack(*moves, *divider(tiles), skipped_rows, seamless * back * target, seamless))
        blocks *= tiles
    parts += [_NO_CUT * (CUTS - len(cuts)), pack_indices(fields)]
    for extent, source, target in outer:
        parts.append(_OUTER_AXIS.pack(source, target, *divider(extent)))
        blocks *= extent
    parts.append(bytes(_OUTER_AXIS.size * (MAX_OUTER_RANK - len(outer))))
    return Launch("tiled.cu", f"copy_tiled<{copy.word}>", blocks, threads, shared_bytes, b"".join(parts))


def _chunks(copy: Copy, rows: Rows) -> int:
    if not rows.granule:
        return 0
    last = rows.rank - 1
    return ceil_div(rows.steps[last] * copy.axes[last].target, rows.granule) * rows.granule // CHUNK


def _grid_axes(copy: Copy, order: Sequence[int], rows: Rows) -> tuple[list[int], list[Axis]]:
    """The cut axes and the outer ones. Tiles that share data run together and meet in the cache."""
    axes = copy.axes
    counts = [ceil_div(axis.extent, size) for axis, size in zip(axes, rows.tile, strict=True)]
    several = [a for a, count in enumerate(counts) if count > 1]
    cuts = list(dict.fromkeys(several[:1] + [a for a in order if counts[a] > 1][:1]))
    cuts += [a for a in several if rows.tile[a] > 1 and a not in cuts]
    if cuts and counts[cuts[0]] > CACHED_TILES:
        cuts.sort(key=lambda a: counts[a])
    rest = [a for a in several if a not in cuts]
    rest.sort(key=lambda a: axes[a].source != 0)
    if OUTER == 1 and len(cuts) == 2:
        cuts.reverse()
    if OUTER == 2:
        rest.reverse()
    if len(cuts) < CUTS and rest and not axes[rest[0]].source and math.prod(counts[a] for a in cuts) > CACHED_TILES:
        cuts.insert(0, rest.pop(0))
    return cuts, [axes[a] for a in rest]


def _choose_gather(copy: Copy, rows: Rows, columns: Sequence[Axis], row_order: Sequence[int]) -> Gather:
    if copy.word >= 4:
        return Gather.SCATTERED
    if len(columns) == 1 and columns[0].source in (0, copy.word):
        return Gather.IN_ORDER if columns[0].source else Gather.REPEATED
    if row_order and PACK:
        a = row_order[0]
        extent, source, target = copy.axes[a]
        others = [axis.source for axis in (*copy.axes[:a], *copy.axes[a + 1 :])]
        starts = [copy.x_phase, source * math.gcd(extent, rows.tile[a]), *others]
        if source == copy.word and alignment(starts) >= 4 and target % max(rows.granule, 1) == 0:
            return Gather.PACKED
    return Gather.SCATTERED


def _sweep(rows: int, columns: int, lanes: int, threads: int, multiple: int = 1) -> list[int]:
    """The fields of a Sweep, with about this many neighbouring threads on one row."""
    lanes = min(ceil_div(columns, max(round(columns / lanes), 1)), threads) or 1
    lanes += lanes % multiple  # so that no sector is split between warps
    row_step = ceil_div(rows, ceil_div(rows, threads // lanes))
    column_step = threads // lanes // row_step * lanes
    return [rows, columns, *divider(lanes), *divider(row_step), column_step]
