"""The launch for a resize or its gradient. Each kernel explains its scheme."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernelvet as kv
from kernelvet.ops.alignment import CHUNK, SECTOR, ceil_div
from kernelvet.ops.fast_division import INDEX_TYPES, pack_indices
from kernelvet.ops.launching import PLANS_KEPT, Launch, Tiles, aligned_run, grid_and_block
from kernelvet.ops.nearest_interp.dense import plan_dense
from kernelvet.ops.nearest_interp.geometry import (
    Axis,
    Resize,
    channel_axis,
    count_of,
    merged,
    pack_geometry,
    resize_axes,
)

FORWARD = Path(__file__).with_name("forward.cu")
GRADIENT = Path(__file__).with_name("gradient.cu")


class Tuning(NamedTuple):
    depth: int  # lines that a thread has in flight
    turns: int  # how often it comes back for more, to pay for finding its column
    widest: int  # columns in a tile


WIDE_PACKS, SINGLE_WORDS, FEW_LINES = Tuning(2, 1, 64), Tuning(8, 1, 64), Tuning(1, 4, 128)
# A pack of narrow words is dear to gather, so it is kept for the next line if that may repeat it.
NARROW_PACKS, NARROW_REPEATS = Tuning(2, 2, 32), Tuning(1, 4, 32)
MOST_WIDTH = 8  # kMostWidth
LEAST_BYTES = 128  # that the columns should span
LEAST_LINES = 8
# (Depth, turns) of the gradient's kernels.
SUM_CHANNELS, SUM_DOUBLED, SUM_SINGLY = (1, 1), (1, 2), (4, 2)
SUM_THREADS = 128
BUSY_THREADS = 2**18  # turns never leave fewer threads than this


@lru_cache(PLANS_KEPT)
def plan_forward(resize: Resize, x: kv.Layout, out: kv.Layout, itemsize: int) -> Launch:
    run = _channel_run(resize, x, out, CHUNK // itemsize)
    if run > 1:
        x, out = (_in_runs(side, channel_axis(resize), run) for side in (x, out))
    word, bits = itemsize * run, _index_bits(x, out)
    images, channels, spatial = resize_axes(resize, x, out)
    axes = [axis for axis in merged(images, channels) if axis.extent > 1] + spatial
    axes.sort(key=lambda axis: (axis.extent == 1, abs(axis.write_stride)))
    widths = (min(CHUNK // word, MOST_WIDTH), 1) if bits == 32 else (1,)
    splits = [split for width in widths if (split := _split(axes, out.offset, word, width))]
    # Finding a column pays only if several lines share it.
    fallback = 1, axes, [Axis()]
    width, inner, outer = min(splits or [fallback], key=lambda s: count_of(s[2]) < LEAST_LINES)
    stacked = width > 1 and not outer[0].is_resized
    is_aligned = bits == 32 and not out.offset
    if is_aligned and (dense := plan_dense(axes, resize.mode, word, width, stacked)):
        return dense
    columns, lines = count_of(inner) // width, count_of(outer)
    depth, turns, widest = _tuning(word, width, outer)
    turns = min(turns, max(columns * lines // depth // BUSY_THREADS, 2))
    tiles = Tiles.over(columns, lines, depth=depth, turns=turns, widest=widest)
    constants = (
        pack_geometry(inner + outer, resize.mode, bits),
        pack_indices([columns, lines, len(inner), len(inner + outer)], bits),
        tiles.struct,
    )
    shared_bytes = (tiles.height + tiles.block[0] * width) * bits // 4
    name = f"nearest_gather<{word}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return Launch(FORWARD, name, tiles.grid, tiles.block, constants, shared_bytes)


def _tuning(word: int, width: int, outer: list[Axis]) -> Tuning:
    if count_of(outer) < LEAST_LINES:
        return FEW_LINES
    if width == 1 and word < CHUNK:
        return SINGLE_WORDS
    if width < MOST_WIDTH:
        return WIDE_PACKS
    return NARROW_REPEATS if outer[0].is_resized else NARROW_PACKS


def _split(
    axes: list[Axis], offset: int, word: int, width: int
) -> tuple[int, list[Axis], list[Axis]] | None:
    """The width, the fewest inner axes that make enough aligned packs of it, and the other axes."""
    least = LEAST_BYTES // word
    for position, axis in enumerate([*axes, Axis()]):
        inner = axes[:position]
        count = count_of(inner)
        # Planes that are tiny, or no whole number of sectors or packs, may do a few at a time.
        units = least if count < least else SECTOR // word, SECTOR // word, width
        shares = [unit // math.gcd(unit, count) for unit in units]
        share = next((share for share in shares if axis.extent % share == 0), 1)
        if share > 1 and width > 1 and not axis.is_resized:
            several, axis = axis.split(share)
            inner.append(several)
        outer = [axis, *axes[position + 1 :]]
        extents, strides = zip(*((a.extent, a.write_stride) for a in inner + outer), strict=True)
        run = aligned_run(kv.Layout(extents, strides, offset), range(len(inner)), width)
        if run == width and count_of(inner) >= least:
            return width, inner, outer
    return None


@lru_cache(PLANS_KEPT)
def plan_gradient(resize: Resize, grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any]) -> Launch:
    bits, full = _index_bits(grad, dx), CHUNK // dtype.itemsize
    images, channels, spatial = resize_axes(resize, grad, dx)
    finest = min((abs(axis.write_stride) for axis in spatial if axis.extent > 1), default=math.inf)
    width, fold, (depth, turns) = 1, 1, SUM_SINGLY
    if channels.extent > 1 and abs(channels.write_stride) < finest:
        packed, planes = channels, [images]
        if bits == 32 and _channel_run(resize, grad, dx, full) == full:
            width, (depth, turns) = full, SUM_CHANNELS
    else:
        packed, planes = Axis(), merged(images, channels)
        columns = resize.spatial_axes[-1:]
        read_run, written_run = (aligned_run(side, columns, full) for side in (grad, dx))
        if bits == 32 and spatial[0].copies == 2 and min(read_run, 2 * written_run) == full:
            width, fold, (depth, turns) = full // 2, 2, SUM_DOUBLED
            packed, spatial[0] = spatial[0], Axis()
    axes = [packed, *spatial, *[Axis()] * (3 - len(spatial))]
    counts = count_of(axes) // width, ceil_div(planes[0].extent, depth), count_of(planes[1:])
    rows = ceil_div(counts[1], max(min(turns, math.prod(counts) // BUSY_THREADS), 1))
    grid, block = grid_and_block(counts[0], rows, counts[2], threads=SUM_THREADS)
    constants = pack_geometry(axes + planes, resize.mode, bits), pack_indices(counts, bits)
    name = f"nearest_sum<{dtype.name}, {width}, {fold}, {depth}, {INDEX_TYPES[bits]}>"
    return Launch(GRADIENT, name, grid, block, constants)


def _channel_run(resize: Resize, read: kv.Layout, written: kv.Layout, most: int) -> int:
    """How many neighbouring channels make one access on both sides."""
    return min(aligned_run(side, [channel_axis(resize)], most) for side in (read, written))


def _in_runs(layout: kv.Layout, axis: int, run: int) -> kv.Layout:
    """The same memory, with `run` elements along `axis` taken as one."""
    shape, strides = list(layout.shape), [stride // run for stride in layout.strides]
    shape[axis], strides[axis] = shape[axis] // run, 1
    return kv.Layout(tuple(shape), tuple(strides), layout.offset // run)


def _index_bits(*sides: kv.Layout) -> int:
    return 32 if all(side.fits_index(32) for side in sides) else 64
