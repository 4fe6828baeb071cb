"""The launch for a resize or its gradient. geometry.cuh explains the scheme."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernelvet as kv
from kernelvet.ops.fast_division import INDEX_TYPES
from kernelvet.ops.launching import PLANS_KEPT, Plan, aligned_run, grid_and_block
from kernelvet.ops.nearest_interp.geometry import Axis, Geometry, channel_axis, merged, resize_axes
from kernelvet.ops.strided_copy.axes import CHUNK, ceil_div
from kernelvet.references.nearest_interp import Resize

FORWARD = Path(__file__).with_name("forward.cu")
GRADIENT = Path(__file__).with_name("gradient.cu")


class Tuning(NamedTuple):
    width: int
    depth: int
    turns: int  # how often a thread comes back for more, to pay for finding its indices


# By the bytes in a word, best first.
GATHERS = {
    1: (Tuning(8, 2, 4), Tuning(1, 8, 4)),
    2: (Tuning(8, 2, 2), Tuning(1, 8, 4)),
    4: (Tuning(4, 4, 1), Tuning(1, 8, 2)),
    8: (Tuning(1, 4, 1),),
    16: (Tuning(1, 2, 1),),
}
# (Depth, turns) of the gradient's kernels.
SUM_CHANNELS, SUM_DOUBLED, SUM_SINGLY = (1, 2), (1, 2), (4, 4)
BUSY_THREADS = 2**19  # turns never leave fewer threads than this
LEAST_RUN = 16  # neighbouring threads that should write neighbouring memory


@lru_cache(PLANS_KEPT)
def plan_forward(resize: Resize, x: kv.Layout, out: kv.Layout, itemsize: int) -> Plan:
    run = _channel_run(resize, x, out, CHUNK // itemsize)
    if run > 1:
        x, out = (_in_runs(side, channel_axis(resize), run) for side in (x, out))
    word, bits = itemsize * run, _index_bits(x, out)
    images, channels, spatial = resize_axes(resize, x, out)
    axes = [axis for axis in merged(images, channels) if axis.extent > 1] + spatial
    axes.sort(key=lambda axis: (axis.extent == 1, abs(axis.write_stride)))
    tunings = GATHERS[word] if bits == 32 else GATHERS[word][-1:]
    longest = max(range(len(axes)), key=lambda a: axes[a].extent)
    fallback = tunings[-1], axes, longest
    (width, depth, turns), axes, deep = next(_gathers(tunings, axes, out.offset), fallback)
    geometry = Geometry(axes, deep, width, depth)
    x_count, y_count, z_count = geometry.counts
    resized_inside = sum(axis.is_resized for axis in axes[:deep])
    turns = _affordable(turns * max(resized_inside, 1), geometry)
    z_turns = min(turns, z_count)
    threads = x_count, ceil_div(y_count, turns // z_turns), ceil_div(z_count, z_turns)
    name = f"nearest_gather<{word}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return Plan(FORWARD, name, *grid_and_block(*threads), (geometry.packed(resize.mode, bits),))


def _gathers(
    tunings: tuple[Tuning, ...], axes: list[Axis], offset: int
) -> Iterator[tuple[Tuning, list[Axis], int]]:
    """Each kernel that suits, with the axes to give it and which of them is the deep one."""
    for tuning in tunings:
        for position, axis in enumerate(axes):
            inside = axes[:position]
            # Planes that are no whole number of packs may be so two, four or eight at a time.
            share = tuning.width // math.gcd(tuning.width, math.prod(a.extent for a in inside))
            if share > 1 and not axis.is_resized and axis.extent % share == 0:
                inner, axis = axis.split(share)
                inside.append(inner)
            candidate, deep = [*inside, axis, *axes[position + 1 :]], len(inside)
            extents, strides = zip(*((a.extent, a.write_stride) for a in candidate), strict=True)
            out = kv.Layout(extents, strides, offset)
            x_count, y_count, _ = Geometry(candidate, deep, tuning.width, tuning.depth).counts
            if (
                aligned_run(out, range(deep), tuning.width) == tuning.width
                and 4 * (-axis.extent % tuning.depth) <= axis.extent  # few rows are repeated
                and x_count * y_count >= LEAST_RUN
            ):
                yield tuning, candidate, deep


@lru_cache(PLANS_KEPT)
def plan_gradient(resize: Resize, grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any]) -> Plan:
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
    geometry = Geometry([*axes, *planes], len(axes), width, depth)
    x_count, y_count, z_count = geometry.counts
    threads = x_count, ceil_div(y_count, _affordable(turns, geometry)), z_count
    name = f"nearest_sum<{dtype.name}, {width}, {fold}, {depth}, {INDEX_TYPES[bits]}>"
    return Plan(GRADIENT, name, *grid_and_block(*threads), (geometry.packed(resize.mode, bits),))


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


def _affordable(turns: int, geometry: Geometry) -> int:
    return max(1, min(turns, math.prod(geometry.counts) // BUSY_THREADS))
