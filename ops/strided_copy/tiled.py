"""Plans a launch of tiled.cu, whose header explains the terms."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.strided_copy.axes import (
    CHUNK,
    Axis,
    Copy,
    Launch,
    alignment,
    axes_fields,
    ceil_div,
    round_up,
)
from kernelvet.ops.strided_copy.tile_shape import choose_tile, window, x_order

THREADS = 128
MAX_TILE_RANK = 8
MAX_GRID_RANK = 16
MAX_SHARED_BYTES = 48 * 1024
MAX_PERIOD = 256
BANK_BYTES = 128  # shared memory's banks repeat after this
LOAD_LANES = 32
STORE_LANES = 8
GRID_ORDER = "fewest"
_GRID_AXIS = struct.Struct("3q4I")


@dataclass(frozen=True)
class _Stage:
    """The tile's image in shared memory."""

    size: int
    strides: list[int]  # of each axis of the copy
    windows: list[Axis]
    window_bytes: int
    window_chunks: int


@dataclass(frozen=True)
class _Rows:
    """The tile as out sees it, with strides from the stage to out."""

    rows: list[Axis]
    columns: list[Axis]
    words: int  # in a row
    chunks: int  # the most whole ones that a row holds
    loose: int  # words of a row that may lie in none


def plan_tiled(copy: Copy) -> Launch | None:
    """None if the tile is past the kernel's limits."""
    order = x_order(copy.axes)
    tile = choose_tile(copy, order)
    grid = _grid_order(copy, order, tile)
    box = list(zip(copy.axes, tile, strict=True))
    below = sum((size - 1) * min(axis.source, 0) for axis, size in box)
    stage = _lay_out_stage(copy, order, tile, below)
    rows = _lay_out_rows(copy, tile, stage)

    row_count = math.prod(axis.extent for axis in rows.rows)
    period = rows.words // rows.columns[-1].extent
    column_table = stage.size + 8 * row_count
    shared_bytes = column_table + 4 * (period + CHUNK)
    reach = sum((size - 1) * (abs(axis.source) + axis.target) for axis, size in box)
    if (
        reach >= 1 << 30
        or shared_bytes > MAX_SHARED_BYTES
        or len(grid) > MAX_GRID_RANK
        or max(len(stage.windows), len(rows.rows), len(rows.columns)) > MAX_TILE_RANK
    ):
        return None

    x_ends = [(axis.extent - 1) * axis.source for axis in copy.axes]
    wide_fields = [
        copy.x_start + below,
        copy.out_start,
        copy.x_start + sum(end for end in x_ends if end < 0),
        copy.x_start + sum(end for end in x_ends if end > 0) + copy.word,
    ]
    window_count = math.prod(axis.extent for axis in stage.windows)
    fields = [
        len(grid),
        _swizzle_shift(rows, copy.word),
        -sum((size - 1) * min(s, 0) for size, s in zip(tile, stage.strides, strict=True)),
        stage.size,
        column_table,
        stage.window_bytes,
        rows.words * copy.word - CHUNK + 1 if rows.chunks else 0,
        rows.words - rows.loose,
        *divider(period),
        rows.columns[-1].source,
        *_sweep(window_count, stage.window_chunks, LOAD_LANES),
        *_sweep(row_count, rows.chunks, STORE_LANES),
        *_sweep(row_count, rows.loose, THREADS),
        *axes_fields(stage.windows, MAX_TILE_RANK),
        *axes_fields(rows.rows, MAX_TILE_RANK),
        *axes_fields(rows.columns, MAX_TILE_RANK),
        0,  # padding
    ]
    blocks, grid_axes = 1, b""
    for a in grid:
        (extent, source, target), size = box[a]
        tiles = ceil_div(extent, size)
        blocks *= tiles
        grid_axes += _GRID_AXIS.pack(extent - size, source, target, *divider(tiles), size)
    grid_axes = grid_axes.ljust(MAX_GRID_RANK * _GRID_AXIS.size, b"\0")
    packed = struct.pack("4q", *wide_fields) + pack_indices(fields) + grid_axes
    return Launch("tiled.cu", f"copy_tiled<{copy.word}>", blocks, THREADS, shared_bytes, packed)


def _grid_order(copy: Copy, order: Sequence[int], tile: Sequence[int]) -> list[int]:
    """The axes of several tiles. Tiles that share sectors run together, and meet in the cache."""
    axes = copy.axes
    cut = [a for a, axis in enumerate(axes) if tile[a] < axis.extent]
    sharing = {*cut[:1], *[a for a in order if a in cut][:1]}
    first = sorted(sharing, key=lambda a: axes[a].extent // tile[a])
    if GRID_ORDER == "out":
        first = sorted(sharing)
    if GRID_ORDER == "x":
        first = sorted(sharing, reverse=True)
    rest = [a for a in cut if a not in sharing]
    return first + sorted(rest, key=lambda a: min(abs(axes[a].source), axes[a].target))


def _lay_out_stage(copy: Copy, order: Sequence[int], tile: Sequence[int], below: int) -> _Stage:
    """Every stride equals x's modulo CHUNK, and no two windows touch the same chunk."""
    window_bytes, covered = window(copy, order, tile)
    starts = [copy.x_phase + below]
    for a, (extent, source, _) in enumerate(copy.axes):
        starts.append(source * math.gcd(extent, tile[a]) if a in covered else source)
        if a in covered and tile[a] == extent:
            starts.pop()
    slack = CHUNK - (grain := alignment(starts))
    size = round_up(window_bytes, grain)
    strides, windows = [], []
    for a, (_, source, _) in enumerate(copy.axes):
        pitch = abs(source)
        if source and tile[a] > 1 and a not in covered:
            pitch = size + slack + (pitch - size - slack) % CHUNK
            size += (tile[a] - 1) * pitch
            windows.append(Axis(tile[a], abs(source), pitch))
        strides.append(pitch if source > 0 else -pitch)
    chunks = ceil_div(window_bytes + slack, CHUNK)
    return _Stage(round_up(size + slack, BANK_BYTES), strides, windows, window_bytes, chunks)


def _lay_out_rows(copy: Copy, tile: Sequence[int], stage: _Stage) -> _Rows:
    axes = [
        Axis(size, stride, axis.target)
        for axis, size, stride in zip(copy.axes, tile, stage.strides, strict=True)
        if size > 1
    ]
    words, taken = 1, 0
    while taken < len(axes) and words < MAX_PERIOD and axes[taken].target == words * copy.word:
        words *= axes[taken].extent
        taken += 1
    chunks, loose = words * copy.word // CHUNK, 2 * (CHUNK // copy.word - 1)
    if chunks < 2:  # out has gaps, so every word is loose: make rows as long as a warp
        while taken < len(axes) and words < 32:
            words *= axes[taken].extent
            taken += 1
        extent, source, target = axes[taken - 1]
        if (cuts := math.gcd(extent, 1 << (words // (2 * THREADS)).bit_length())) > 1:
            part = extent // cuts
            halves = Axis(part, source, target), Axis(cuts, part * source, part * target)
            axes[taken - 1 : taken] = halves
            words //= cuts
        chunks, loose = 0, words
    else:
        starts = [copy.out_phase, words * copy.word, *(axis.target for axis in axes[taken:])]
        starts += [
            axis.target * math.gcd(axis.extent, size)
            for axis, size in zip(copy.axes, tile, strict=True)
            if size < axis.extent
        ]
        if alignment(starts) == CHUNK:
            loose = 0
    rows = sorted(axes[taken:], key=lambda axis: abs(axis.source))  # so a warp shares banks well
    return _Rows(rows, axes[:taken], words, chunks, loose)


def _swizzle_shift(rows: _Rows, word: int) -> int:
    """Picks the address bits that differ between neighbouring threads to choose the banks."""
    index, apart = CHUNK // word if rows.chunks else 1, 0
    for extent, source, _ in rows.columns:
        index, coordinate = divmod(index, extent)
        apart += coordinate * source
    lowest_bit = apart & -apart
    if lowest_bit == CHUNK:
        return 31  # they are spread already
    return (max(lowest_bit, BANK_BYTES) // CHUNK).bit_length() - 1


def _sweep(rows: int, columns: int, lanes: int) -> list[int]:
    """The fields of a Sweep, with about this many neighbouring threads on one row."""
    lanes = min(ceil_div(columns, max(round(columns / lanes), 1)), THREADS) or 1
    row_step = ceil_div(rows, ceil_div(rows, THREADS // lanes))
    return [
        rows,
        columns,
        *divider(lanes),
        *divider(row_step),
        THREADS // lanes // row_step * lanes,
    ]
