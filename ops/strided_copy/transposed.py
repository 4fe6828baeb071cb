"""Plans a launch of transposed.cu, which explains the terms."""

import math

from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.strided_copy.axes import CHUNK, SECTOR, Copy, ceil_div, round_up
from kernelvet.ops.strided_copy.launch import Launch, axes_fields, is_plain
from kernelvet.ops.strided_copy.tile_shape import TILE_BYTES

THREADS, WARPS = 256, 8
WINDOW_BYTES, ROW_BYTES = 128, 256  # of a tile of TILE_BYTES
LEAST_WINDOWS, LEAST_ROWS = 2, 8  # of those, in the runs of x and of out
TINY_TILE = 128  # bytes. Only a check asks for less, and gets this kernel wherever it applies.


def plan_transposed(copy: Copy, tile_bytes: int) -> Launch | None:
    """None unless out's run is long, and made of misaligned axes that x has far apart."""
    word, scale = copy.word, math.sqrt(min(tile_bytes, TILE_BYTES) / TILE_BYTES)
    if word not in (2, 4) or not is_plain(copy):
        return None
    window, row = (max(int(n * scale) // word, 1) for n in (WINDOW_BYTES, ROW_BYTES))
    in_x, in_out = _runs(copy, LEAST_WINDOWS * window)
    rows, columns = (math.prod(copy.extents[a] for a in side) for side in (in_x, in_out))
    is_long = LEAST_WINDOWS * window <= rows <= 2 * columns and columns >= LEAST_ROWS * row
    is_misaligned = math.prod(copy.extents[:2]) * word % SECTOR and copy.axes[0].source % CHUNK
    is_faster = is_long and len(in_out) > 1 and is_misaligned
    if not (is_faster or (tile_bytes < TINY_TILE and in_x and in_out and rows * word >= CHUNK)):
        return None
    row_step = ceil_div(rows, ceil_div(rows, window + window // 10))
    column_step = round_up(ceil_div(columns, ceil_div(columns, row)), SECTOR // word)
    windows = column_step + SECTOR // word - 1
    chunks = ceil_div(row_step * word + CHUNK - word, CHUNK)
    tables = (windows * chunks + ceil_div(windows * word, CHUNK)) * CHUNK
    fields = [copy.x_span, tables, ceil_div(windows, WARPS), *divider(chunks)]
    outer = [axis for a, axis in enumerate(copy.axes) if a not in in_x + in_out]
    blocks = math.prod(axis.extent for axis in outer)
    for side, extent, step in ((in_x, rows, row_step), (in_out, columns, column_step)):
        tiles = ceil_div(extent, step)
        fields += [extent, step, *divider(tiles), *axes_fields([copy.axes[a] for a in side])]
        blocks *= tiles
    struct = pack_indices(fields + axes_fields(outer))
    shared_bytes = tables + 4 * row_step + 2 * windows
    return Launch(
        "transposed.cu", f"copy_transposed<{word}>", blocks, THREADS, shared_bytes, struct
    )


def _runs(copy: Copy, enough: int) -> tuple[list[int], list[int]]:
    """The axes that follow each other with no gap in x, and those that do in out.

    The shorter run takes the next axis, until x's has enough words.
    """
    in_x: list[int] = []
    in_out: list[int] = []
    x_run = out_run = copy.word
    while True:
        free = [a for a in range(len(copy.axes)) if a not in in_x + in_out]
        next_in_x = [a for a in free if copy.axes[a].source == x_run]
        next_in_out = [a for a in free if copy.axes[a].target == out_run]
        if next_in_out and (not next_in_x or x_run >= min(out_run, enough * copy.word)):
            in_out.append(next_in_out[0])
            out_run *= copy.extents[in_out[-1]]
        elif next_in_x:
            in_x.append(next_in_x[0])
            x_run *= copy.extents[in_x[-1]]
        else:
            return in_x, in_out
