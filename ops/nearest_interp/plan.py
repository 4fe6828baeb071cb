"""The launch for a resize or its gradient. geometry.cuh explains the scheme."""

import math
from dataclasses import dataclass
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

MAX_SPATIAL_RANK = 3
GATHER_WIDTHS = {1: (8,), 2: (8, 4), 4: (4,)}  # packs with a kernel, by the bytes in a word
GATHER_LOADS = 16
SUM_DEPTHS = (8, 2)
PLANES_A_THREAD = 16  # enough to pay for working out its indices
BUSY_THREADS = 2**18  # fewer leave part of a large GPU idle


class _Planes(NamedTuple):
    extent: int
    read_stride: int
    write_stride: int


@dataclass(frozen=True)
class _Walk:
    """A resize, as the tensor that a kernel reads and the one that it writes."""

    resize: Resize
    read: kv.Layout
    written: kv.Layout

    @property
    def channel(self) -> int:
        return 1 if self.resize.spatial_axes[0] == 2 else len(self.read.shape) - 1

    @property
    def position_axes(self) -> list[int]:
        """Innermost first. What counts is where the channels lie in memory, not the format."""
        spatial = list(reversed(self.resize.spatial_axes))
        shape, strides = self.written.shape, self.written.strides
        finer = [
            a for a in spatial if shape[a] > 1 and abs(strides[a]) < abs(strides[self.channel])
        ]
        return spatial if finer or shape[self.channel] == 1 else [self.channel, *spatial]

    @property
    def index_bits(self) -> int:
        """Planes are always reached with 64 bits, so only one plane has to fit."""
        axes = self.position_axes
        planes = (
            kv.Layout(tuple(side.shape[a] for a in axes), tuple(side.strides[a] for a in axes))
            for side in (self.read, self.written)
        )
        return 32 if all(max(plane.size, plane.span) < 2**31 for plane in planes) else 64

    def channel_run(self, most: int) -> int:
        """How many neighbouring channels make one access on both sides."""
        if self.channel not in self.position_axes:
            return 1
        return min(aligned_run(side, [self.channel], most) for side in (self.read, self.written))

    def in_words_of(self, run: int) -> "_Walk":
        def widened(side: kv.Layout) -> kv.Layout:
            shape, strides = list(side.shape), [stride // run for stride in side.strides]
            shape[self.channel] //= run
            strides[self.channel] = 1
            return kv.Layout(tuple(shape), tuple(strides), side.offset // run)

        return _Walk(self.resize, widened(self.read), widened(self.written)) if run > 1 else self


@lru_cache(PLANS_KEPT)
def plan_forward(resize: Resize, x: kv.Layout, out: kv.Layout, itemsize: int) -> Plan:
    walk = _Walk(resize, x, out)
    run = walk.channel_run(CHUNK // itemsize)
    walk, word = walk.in_words_of(run), itemsize * run
    bits = walk.index_bits
    neighbours = aligned_run(walk.written, walk.position_axes, CHUNK // word) if bits == 32 else 1
    width = next((n for n in GATHER_WIDTHS.get(word, ()) if n <= neighbours), 1)
    depth = min(GATHER_LOADS // width, 4 if word == CHUNK else 8)
    name = f"nearest_gather<{word}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return _plan(FORWARD, name, walk, width, depth)


@lru_cache(PLANS_KEPT)
def plan_gradient(resize: Resize, grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any]) -> Plan:
    walk = _Walk(resize, grad, dx)
    bits, full = walk.index_bits, CHUNK // dtype.itemsize
    width = full if bits == 32 and walk.channel_run(full) == full else 1
    depth = SUM_DEPTHS[width > 1]
    name = f"nearest_sum<{dtype.name}, {width}, {depth}, {INDEX_TYPES[bits]}>"
    return _plan(GRADIENT, name, walk, width, depth)


def _plan(source: Path, name: str, walk: _Walk, width: int, depth: int) -> Plan:
    count = math.prod(walk.written.shape[axis] for axis in walk.position_axes)
    y, z = _planes(walk)
    groups = ceil_div(y.extent, depth)
    turns = min(PLANES_A_THREAD // depth, count // width * groups * z.extent // BUSY_THREADS)
    grid, block = grid_and_block(count // width, ceil_div(groups, max(turns, 1)), z.extent)
    constants = _positions(walk, count), pack_indices([*y, *z], 64), _rounding(walk.resize)
    return Plan(source, name, grid, block, constants)


def _planes(walk: _Walk) -> tuple[_Planes, _Planes]:
    """The images and channels, as one axis if they merge; else the longer comes first."""
    images, channels = (
        _Planes(walk.written.shape[axis], walk.read.strides[axis], walk.written.strides[axis])
        for axis in (0, walk.channel)
    )
    single = _Planes(1, 0, 0)
    if walk.channel in walk.position_axes:
        return images, single
    if images[1:] == tuple(channels.extent * stride for stride in channels[1:]):
        return channels._replace(extent=images.extent * channels.extent), single
    return max(images, channels), min(images, channels)


def _positions(walk: _Walk, count: int) -> bytes:
    bits, read, written = walk.index_bits, walk.read, walk.written
    spatial = list(reversed(walk.resize.spatial_axes))
    fields = [count, len(spatial)]
    for axis in (walk.channel, *spatial):
        fields += divider(written.shape[axis] if axis in walk.position_axes else 1, bits)
        fields += [read.shape[axis], read.strides[axis], written.strides[axis]]
    return pack_indices(fields + [0] * 6 * (MAX_SPATIAL_RANK - len(spatial)), bits)


def _rounding(resize: Resize) -> bytes:
    ratios = np.zeros(MAX_SPATIAL_RANK, np.float32)
    axes = zip(reversed(resize.spatial_axes), reversed(resize.scales), strict=True)
    for slot, (axis, scale) in enumerate(axes):
        before, after = resize.before[axis], resize.after[axis]
        if resize.mode != "align_corners":
            ratios[slot] = 1 / scale if scale else np.float32(before) / np.float32(after)
        elif after > 1:
            ratios[slot] = np.float32(before - 1) / np.float32(after - 1)
    halves = [0.5 * (resize.mode == mode) for mode in ("half_pixel", "align_corners")]
    inverses = [1 / ratio if ratio else 0 for ratio in ratios]
    return np.array([*halves, *ratios, *inverses], np.float32).tobytes()
