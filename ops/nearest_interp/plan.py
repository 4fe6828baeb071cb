"""The launch for a resize or its gradient. geometry.cuh explains the scheme."""

import math
import struct
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kernelvet as kv
from kernelvet.ops.fast_division import INDEX_TYPES, divider, pack_indices
from kernelvet.ops.launching import PLANS_KEPT, Plan, aligned_run, grid_and_block
from kernelvet.ops.strided_copy.axes import CHUNK, ceil_div
from kernelvet.references.nearest_interp import Resize

FORWARD = Path(__file__).with_name("forward.cu")
GRADIENT = Path(__file__).with_name("gradient.cu")

MAX_RANK = 6  # kMaxRank
NOT_RESIZED = -1.0
# The (Width, Depth) of each kernel, best first, by the bytes in a word.
GATHERS = {
    1: ((8, 4), (1, 8)),
    2: ((8, 4), (4, 8), (1, 8)),
    4: ((4, 4), (1, 8)),
    8: ((1, 4),),
    16: ((1, 4),),
}
SUM_DEPTHS = (4, 1)
# A thread comes back for more this often, to pay for finding its indices, while enough remain.
GATHER_TURNS = 2
SUM_TURNS = 8
BUSY_THREADS = 2**19


class _Axis(NamedTuple):
    extent: int = 1  # in the tensor that is written
    read_extent: int = 1
    read_stride: int = 0
    write_stride: int = 0
    ratio: float = NOT_RESIZED


@lru_cache(PLANS_KEPT)
def plan_forward(resize: Resize, x: kv.Layout, out: kv.Layout, itemsize: int) -> Plan:
    run = _channel_run(resize, x, out, CHUNK // itemsize)
    if run > 1:
        x, out = (_in_runs(side, _channel_axis(resize), run) for side in (x, out))
    word, bits = itemsize * run, _index_bits(x, out)
    images, channels, spatial = _axes(resize, x, out)
    axes = [axis for axis in _merged(images, channels) if axis.extent > 1] + spatial
    axes.sort(key=lambda axis: (axis.extent == 1, abs(axis.write_stride)))
    width, depth, deep = _gather(axes, out.offset, GATHERS[word][0 if bits == 32 else -1 :])
    counts = _counts(axes, deep, width, depth)
    turns = _turns(counts, GATHER_TURNS)
    grid, block = grid_and_block(*counts[:2], ceil_div(counts[2], turns))
    name = f"nearest_gather<{word}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return Plan(FORWARD, name, grid, block, (_geometry(resize, axes, deep, counts, bits),))


@lru_cache(PLANS_KEPT)
def plan_gradient(resize: Resize, grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any]) -> Plan:
    bits, full = _index_bits(grad, dx), CHUNK // dtype.itemsize
    width = full if bits == 32 and _channel_run(resize, grad, dx, full) == full else 1
    depth = SUM_DEPTHS[width > 1]
    images, channels, spatial = _axes(resize, grad, dx)
    finest = min((abs(axis.write_stride) for axis in spatial if axis.extent > 1), default=math.inf)
    if channels.extent > 1 and abs(channels.write_stride) < finest:
        planes = [images]
    else:
        channels, planes = _Axis(), _merged(images, channels)
    axes = [channels, *_padded(spatial, 3), *planes]
    counts = _counts(axes, 4, width, depth)
    turns = _turns(counts, SUM_TURNS)
    grid, block = grid_and_block(counts[0], ceil_div(counts[1], turns), counts[2])
    name = f"nearest_sum<{dtype.name}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return Plan(GRADIENT, name, grid, block, (_geometry(resize, axes, 4, counts, bits),))


def _channel_axis(resize: Resize) -> int:
    return 1 if resize.spatial_axes[0] == 2 else len(resize.before) - 1


def _channel_run(resize: Resize, read: kv.Layout, written: kv.Layout, most: int) -> int:
    """How many neighbouring channels make one access on both sides."""
    return min(aligned_run(side, [_channel_axis(resize)], most) for side in (read, written))


def _in_runs(layout: kv.Layout, axis: int, run: int) -> kv.Layout:
    """The same memory, with `run` elements along `axis` taken as one."""
    shape, strides = list(layout.shape), [stride // run for stride in layout.strides]
    shape[axis], strides[axis] = shape[axis] // run, 1
    return kv.Layout(tuple(shape), tuple(strides), layout.offset // run)


def _index_bits(*sides: kv.Layout) -> int:
    return 32 if all(side.fits_index(32) for side in sides) else 64


def _axes(resize: Resize, read: kv.Layout, written: kv.Layout) -> tuple[_Axis, _Axis, list[_Axis]]:
    """The images, the channels, and the spatial axes from last to first."""

    def axis(a: int, ratio: float = NOT_RESIZED) -> _Axis:
        return _Axis(written.shape[a], read.shape[a], read.strides[a], written.strides[a], ratio)

    scales = zip(resize.spatial_axes, resize.scales, strict=True)
    spatial = [
        axis(a, _ratio(resize.before[a], resize.after[a], s, resize.mode)) for a, s in scales
    ]
    return axis(0), axis(_channel_axis(resize)), spatial[::-1]


def _ratio(before: int, after: int, scale: float | None, mode: str) -> float:
    if mode == "align_corners":
        return float(np.float32(before - 1) / np.float32(after - 1)) if after > 1 else 0.0
    return 1 / scale if scale else float(np.float32(before) / np.float32(after))


def _merged(images: _Axis, channels: _Axis) -> list[_Axis]:
    """As one axis if they can be; else the longer comes first."""
    pitches = channels.extent * channels.read_stride, channels.extent * channels.write_stride
    if (images.read_stride, images.write_stride) == pitches:
        return [channels._replace(extent=images.extent * channels.extent)]
    return sorted((images, channels), reverse=True)


def _gather(
    axes: list[_Axis], offset: int, kernels: tuple[tuple[int, int], ...]
) -> tuple[int, int, int]:
    """The best Width and Depth for these axes, and which of them is the deep one."""
    extents = tuple(axis.extent for axis in axes)
    out = kv.Layout(extents, tuple(axis.write_stride for axis in axes), offset)
    for width, depth in kernels:
        for deep, extent in enumerate(extents):
            few_repeats = 4 * (-extent % depth) <= extent
            if few_repeats and aligned_run(out, range(deep), width) == width:
                return width, depth, deep
    return *kernels[-1], extents.index(max(extents))


def _counts(axes: list[_Axis], deep: int, width: int, depth: int) -> tuple[int, int, int]:
    inner, outer = (math.prod(a.extent for a in part) for part in (axes[:deep], axes[deep + 1 :]))
    return inner // width, ceil_div(axes[deep].extent, depth), outer


def _turns(counts: tuple[int, int, int], most: int) -> int:
    return max(1, min(most, math.prod(counts) // BUSY_THREADS))


def _padded(axes: list[_Axis], rank: int) -> list[_Axis]:
    return axes + [_Axis()] * (rank - len(axes))


def _geometry(
    resize: Resize, axes: list[_Axis], deep: int, counts: tuple[int, int, int], bits: int
) -> bytes:
    packed = pack_indices([*counts, deep, len(axes)], bits)
    for axis in _padded(axes, MAX_RANK):
        packed += pack_indices([*divider(axis.extent, bits), *axis[1:4]], bits)
        packed += struct.pack("2f", axis.ratio, axis.ratio and 1 / axis.ratio)
    halves = (0.5 * (resize.mode == mode) for mode in ("half_pixel", "align_corners"))
    return packed + struct.pack("2f", *halves)
