"""Faults of threads that work together, and of the launches that group them."""

import math
from pathlib import Path

import numpy as np

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
TILE = WARP = 32
MOST_LAYERS = 4

transposes = kv.op(
    reference=lambda x: x.transpose(0, 2, 1),
    inputs={"x": kv.tensors("batch rows cols", layouts="contiguous")},
    out="contiguous",
    compare="bits",
    index_bits=32,
)
sums_rows = kv.op(
    reference=lambda x: x.sum(axis=1, dtype=np.int32),
    inputs={"x": kv.tensors("rows cols", "int32", "contiguous")},
    dims={"rows": (1, None), "cols": (1, None)},
    out="contiguous",
    index_bits=32,
)


def launch_transpose(x, out, *options, most_rows=65535):
    if x.size:
        batch, rows, cols = x.shape
        grid = (-(-cols // TILE), min(-(-rows // TILE), most_rows), min(batch, MOST_LAYERS))
        kv.Kernel(SOURCE, "transpose", options)(grid, (TILE,), (x, out, *x.shape))


@transposes
def transpose(x, out):
    launch_transpose(x, out)


@planted(row="missing barrier", twin=transpose, smallest=2 * (MOST_LAYERS + 1), kinds="race")
@transposes
def transpose_without_its_second_barrier(x, out):
    launch_transpose(x, out, "-DNO_SECOND_BARRIER")


@planted(row="launch limits", twin=transpose, smallest=65535 * TILE + 1, kinds="invalid-launch")
@transposes
def transpose_with_a_block_for_each_tile(x, out):
    launch_transpose(x, out, most_rows=math.inf)


def launch_sum(x, out, *options, most_threads=256):
    rows, cols = x.shape
    threads = min(-(-cols // WARP) * WARP, most_threads)
    kv.Kernel(SOURCE, "sum_row", options)((rows,), (threads,), (x, out, cols))


@sums_rows
def sum_rows(x, out):
    launch_sum(x, out)


@planted(row="lost update", twin=sum_rows, smallest=WARP + 1, kinds="race")
@sums_rows
def sum_rows_without_atomics(x, out):
    launch_sum(x, out, "-DNO_ATOMIC")


@planted(row="launch limits", twin=sum_rows, smallest=1025, kinds="invalid-launch")
@sums_rows
def sum_rows_with_a_thread_for_each_column(x, out):
    launch_sum(x, out, most_threads=math.inf)
