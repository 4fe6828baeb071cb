"""Plans a launch of transposed.cu, which explains the terms."""

import math
from pathlib import Path

from kernelvet.ops.alignment import CHUNK, SECTOR, ceil_div, even_share, round_up
from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.launching import Launch
from kernelvet.ops.strided_copy.axes import Copy
from kernelvet.ops.strided_copy.fields import axes_fields, is_plain

TRANSPOSED = Path(__file__).with_name("transposed.cu")

THREADS, ROWS, ROW_BYTES = 512, 64, 16 * CHUNK  # kThreads, kRows, and kLanes chunks
MAX_SIDE_RANK = 4
ENOUGH_ROWS = 128
LEAST_FILL = 0.7  # of a tile. A block costs much the same however little it moves.
CACHED_BYTES = 12_000_000  # of x. Below this, the quicker start counts for most.
MANY_TILES = 64  # along a row of out, past which the next rows would find their sectors evicted


def plan_transposed(copy: Copy) -> Launch | None:
    """None unless x's stride along out's run is odd, and both runs are long enough.

    The limits are fitted to timings of random permutations on an H100 and an H200.
    """
    word = copy.word
    is_odd = copy.axes[0].source // word % 2
    if word not in (2, 4) or not is_odd or not is_plain(copy) or copy.leaves_gaps:
        return None
    in_x, in_out = _runs(copy)
    rows, columns = (math.prod(copy.extents[a] for a in side) for side in (in_x, in_out))
    row_step = even_share(rows, ROWS)
    column_step = round_up(even_share(columns, ROW_BYTES // word), SECTOR // word)
    row_tiles, column_tiles = ceil_div(rows, row_step), ceil_div(columns, column_step)
    fill = rows * columns * word / (row_tiles * column_tiles * ROWS * ROW_BYTES)
    if fill < LEAST_FILL or max(len(in_x), len(in_out)) > MAX_SIDE_RANK:
        return None
    has_table, is_cached = len(in_out) > 1, copy.x_bytes < CACHED_BYTES
    few_row_tiles = 1 if is_cached else 8 if has_table else 4
    few_column_tiles = 0 if is_cached and len(in_x) == 1 else 3
    if row_tiles <= few_row_tiles or column_tiles <= few_column_tiles:
        return None  # a box of tiled.cu fits short runs better
    rows_first = column_tiles > max(MANY_TILES, row_tiles)
    inner, outer = (row_tiles, column_tiles) if rows_first else (column_tiles, row_tiles)
    pitch = ROWS * word + CHUNK + (word if has_table else copy.axes[0].source % CHUNK)
    fields = [copy.x_span, pitch, rows_first, *divider(inner), *divider(outer)]
    for side, extent, step in ((in_x, rows, row_step), (in_out, columns, column_step)):
        fields += [extent, step, *axes_fields([copy.axes[a] for a in side], MAX_SIDE_RANK)]
    batch = [axis for a, axis in enumerate(copy.axes) if a not in in_x + in_out]
    blocks = inner * outer * math.prod(axis.extent for axis in batch)
    struct = pack_indices(fields + axes_fields(batch))
    shared_bytes = (column_step + SECTOR // word) * pitch
    kernel = f"copy_transposed<{word}, {str(has_table).lower()}>"
    return Launch(TRANSPOSED, kernel, blocks, THREADS, (struct,), shared_bytes)


def _runs(copy: Copy) -> tuple[list[int], list[int]]:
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
        if next_in_out and (not next_in_x or x_run >= min(out_run, ENOUGH_ROWS * copy.word)):
            in_out.append(next_in_out[0])
            out_run *= copy.extents[in_out[-1]]
        elif next_in_x:
            in_x.append(next_in_x[0])
            x_run *= copy.extents[in_x[-1]]
        else:
            return in_x, in_out
