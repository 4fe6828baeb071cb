"""The host's half of geometry.cuh."""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import kernelvet as kv
from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.references.nearest_interp import Scale, Size

MAX_RANK = 6  # kMaxRank
_EXACT_HALVES = 2**23  # below this, float32 holds o + 0.5


class Resize(NamedTuple):
    """A resize's shapes, worked out here so that a check does not take the reference's on trust."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    spatial_axes: range
    scales: tuple[float | None, ...]  # for each spatial axis; None if resizing by size
    mode: str


def resize_of(
    shape: Sequence[int], size: Size, scale: Scale, mode: str, data_format: str
) -> Resize:
    """The arguments must be valid."""
    before, after = tuple(map(int, shape)), list(map(int, shape))
    axes = range(1, len(shape) - 1) if data_format == "NHWC" else range(2, len(shape))
    given: Any = size if scale is None else scale
    per_axis = list(given) if isinstance(given, Iterable) else [given] * len(axes)
    scales = tuple(None if scale is None else float(each) for each in per_axis)
    for axis, each, factor in zip(axes, per_axis, scales, strict=True):
        after[axis] = int(each) if factor is None else math.floor(before[axis] * factor)
    return Resize(before, tuple(after), axes, scales, mode)


class Axis(NamedTuple):
    extent: int = 1  # in the tensor that is written
    read_extent: int = 1
    read_stride: int = 0
    write_stride: int = 0
    copies: int = 1  # of every input element; 0 unless that is sure to be one number
    ratio: float = -1.0

    @property
    def is_resized(self) -> bool:
        return self.ratio >= 0

    def split(self, inner: int) -> tuple["Axis", "Axis"]:
        """An axis that is not resized, as an inner and an outer one."""
        outer = self.extent // inner
        return (
            Axis(inner, inner, self.read_stride, self.write_stride),
            Axis(outer, outer, inner * self.read_stride, inner * self.write_stride),
        )


def count_of(axes: list[Axis]) -> int:
    return math.prod(axis.extent for axis in axes)


def pack_geometry(axes: list[Axis], mode: str, bits: int) -> bytes:
    packed = b""
    for axis in axes + [Axis()] * (MAX_RANK - len(axes)):
        packed += pack_indices([*divider(axis.extent, bits), *axis[1:5]], bits)
        packed += struct.pack("2f", axis.ratio, axis.ratio and 1 / axis.ratio)
    return packed + struct.pack("2f", (mode == "half_pixel") / 2, (mode == "align_corners") / 2)


def channel_axis(resize: Resize) -> int:
    return 1 if resize.spatial_axes[0] == 2 else len(resize.before) - 1


def resize_axes(
    resize: Resize, read: kv.Layout, written: kv.Layout
) -> tuple[Axis, Axis, list[Axis]]:
    """The images, the channels, and the spatial axes from last to first."""
    axes = list(map(Axis, written.shape, read.shape, read.strides, written.strides))
    spatial = []
    for a, scale in zip(resize.spatial_axes, resize.scales, strict=True):
        before, after = resize.before[a], resize.after[a]
        ratio = _ratio(before, after, scale, resize.mode)
        # Multiplying by a power of two rounds nothing.
        exact = math.frexp(ratio)[0] == 0.5 and ratio * after == before <= after < _EXACT_HALVES
        copies = after // before if exact and resize.mode != "align_corners" else 0
        spatial.append(axes[a]._replace(copies=copies, ratio=ratio))
    return axes[0], axes[channel_axis(resize)], spatial[::-1]


def merged(images: Axis, channels: Axis) -> list[Axis]:
    """As one axis if they can be; else the longer comes first."""
    pitches = channels.extent * channels.read_stride, channels.extent * channels.write_stride
    if (images.read_stride, images.write_stride) == pitches:
        extent = images.extent * channels.extent
        return [channels._replace(extent=extent, read_extent=extent)]
    return sorted((images, channels), reverse=True)


def _ratio(before: int, after: int, scale: float | None, mode: str) -> float:
    if mode == "align_corners":
        return float(np.float32(before - 1) / np.float32(after - 1)) if after > 1 else 0.0
    return 1 / scale if scale else float(np.float32(before) / np.float32(after))
