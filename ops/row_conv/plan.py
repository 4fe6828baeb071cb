"""The launches for row_conv and its gradients. correlate.cuh explains the scheme."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernelvet as kv
from kernelvet.ops.alignment import ceil_div, even_share
from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.launching import PLANS_KEPT, Launch, aligned_run, grid_and_block

FORWARD = Path(__file__).with_name("forward.cu")
WEIGHT_GRADIENT = Path(__file__).with_name("weight_gradient.cu")

ROWS = 8  # kRows
THREADS = 128  # kThreads
WARP = 32
WIDTHS = {2: 4, 4: 4, 8: 1}  # columns in a pack, by itemsize: more would cost too many registers
BUSY_SUMS = 2**19  # columns times tap groups times parts: about what a large GPU holds at once
MAX_PARTS = 4096
LONGEST_TILE = 64


class Batch(NamedTuple):
    sequences: int
    longest: int


@lru_cache(PLANS_KEPT)
def plan_look_ahead(
    x: kv.Layout,
    weight: kv.Layout,
    out: kv.Layout,
    batch: Batch,
    dtype: np.dtype[Any],
    direction: int,
) -> Launch:
    width = _width(dtype, x, weight, out)
    tiles, tiling = _tiling(x.shape, batch, ROWS)
    grid, block = grid_and_block(x.shape[-1] // width, tiles, widest=WARP, threads=THREADS)
    constants = tiling, _strides(x), _strides(weight), _strides(out), weight.shape[0], direction
    return Launch(FORWARD, f"look_ahead<{dtype.name}, {width}>", grid, block, constants)


@lru_cache(PLANS_KEPT)
def plan_weight_gradient(
    grad: kv.Layout, x: kv.Layout, dweight: kv.Layout, batch: Batch, dtype: np.dtype[Any]
) -> tuple[tuple[int, int, int], Launch, Launch]:
    """The shape of the partial sums, the launch that takes them, and the one that adds them up.

    The order of the sum depends on the shapes alone, so every layout gives the same bits.
    """
    taps, columns = dweight.shape
    rows, groups = math.prod(x.shape[:-1]), ceil_div(taps, ROWS)
    affordable = rows // (2 * taps)  # the partial sums take no more memory than x, even in float16
    parts = max(1, min(BUSY_SUMS // (columns * groups), affordable, MAX_PARTS))
    tile_rows = min(max(ROWS, 1 << (rows // parts).bit_length() - 1), LONGEST_TILE)
    tiles, tiling = _tiling(x.shape, batch, tile_rows)
    parts = even_share(tiles, parts)  # none idle, and all about as busy
    width = _width(dtype, grad, x)
    summing = Launch(
        WEIGHT_GRADIENT,
        f"sum_parts<{dtype.name}, {width}>",
        *grid_and_block(columns // width, groups, parts, widest=WARP, threads=THREADS),
        (tiling, _strides(grad), _strides(x), taps, parts),
    )
    count = taps * columns
    adding = Launch(
        WEIGHT_GRADIENT,
        f"add_parts<{dtype.name}>",
        (ceil_div(count, WARP), 1, 1),
        (min(count, WARP), min(ceil_div(parts, 4), WARP), 1),
        (_strides(dweight), pack_indices(divider(columns, 64), 64), count, parts),
    )
    return (parts, taps, columns), summing, adding


def _width(dtype: np.dtype[Any], *operands: kv.Layout) -> int:
    full = WIDTHS[dtype.itemsize]
    packed = all(aligned_run(each, [len(each.shape) - 1], full) == full for each in operands)
    return full if packed else 1


def _tiling(shape: tuple[int, ...], batch: Batch, tile_rows: int) -> tuple[int, bytes]:
    each = ceil_div(batch.longest, tile_rows)
    ragged = len(shape) == 2
    tiles = shape[0] // tile_rows + batch.sequences if ragged else each * batch.sequences
    fields = [tiles, tile_rows.bit_length() - 1, batch.sequences, shape[-1], batch.longest]
    return tiles, pack_indices([*fields, *divider(each, 64)], 64)


def _strides(layout: kv.Layout) -> bytes:
    return pack_indices((0, *layout.strides)[-3:], 64)
