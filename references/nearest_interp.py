"""Nearest-neighbour resizing over one to three spatial axes, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from kernelvet.references.adjoint import gather_adjoint
from kernelvet.references.arguments import (
    Array,
    Operand,
    Shape,
    channel_axis,
    checked_shape,
    require_floats,
    require_gradient_shape,
)

MODES = ("floor", "half_pixel", "align_corners")

Size = int | Sequence[int] | None
Scale = float | Sequence[float] | None


@dataclass(frozen=True)
class Resize:
    """Checked arguments. `scales` has one entry a spatial axis, None if resizing by size."""

    before: Shape
    after: Shape
    spatial_axes: range
    scales: tuple[float | None, ...]
    mode: str


def nearest_interp(
    x: Array, size: Size = None, scale: Scale = None, mode: str = "floor", data_format: str = "NCHW"
) -> Array:
    """Resizes the spatial axes to `size`, or by `scale`. One number stands for every axis."""
    return _resized(x, checked_resize(x.shape, size, scale, mode, data_format))


def nearest_interp_grad(
    grad: Array,
    shape: Sequence[int],
    size: Size = None,
    scale: Scale = None,
    mode: str = "floor",
    data_format: str = "NCHW",
) -> Array:
    """For each element of an input of `shape`, the sum of `grad` over its copies."""
    resize = checked_resize_grad(grad, shape, size, scale, mode, data_format)
    return gather_adjoint(lambda x: _resized(x, resize), grad, resize.before)


def source_indices(before: int, after: int, scale: float | None, mode: str) -> Array:
    """The input index of each output index on one axis. The float32 rounding is part of it."""
    f32 = np.float32
    o = np.arange(after).astype(f32)
    position: Array
    if mode == "align_corners":
        ratio = f32(before - 1) / f32(after - 1) if after > 1 else f32(0)
        position = (ratio * o).astype(np.float64) + 0.5
    else:
        ratio = f32(1 / scale) if scale else f32(before) / f32(after)
        position = ratio * (o + f32(0.5) if mode == "half_pixel" else o)
    indices: Array = np.minimum(position.astype(np.int64), before - 1)
    return indices


def _resized(x: Array, resize: Resize) -> Array:
    if 0 in resize.after:
        return np.empty(resize.after, x.dtype)
    if resize.after == resize.before:
        return x.copy()
    axes = zip(resize.spatial_axes, resize.scales, strict=True)
    # Shrinking axes go first, so that no step is larger than both the input and the result.
    for axis, scale in sorted(axes, key=lambda a: resize.after[a[0]] > resize.before[a[0]]):
        x = x.take(source_indices(x.shape[axis], resize.after[axis], scale, resize.mode), axis)
    return x


def checked_resize(shape: Shape, size: Size, scale: Scale, mode: str, data_format: str) -> Resize:
    if not 3 <= len(shape) <= 5:
        raise ValueError(f"shape {shape} needs a batch, a channel and one to three spatial axes")
    if mode not in MODES:
        raise ValueError(f"mode is {mode!r}; use one of {MODES}")
    if (size is None) == (scale is None):
        raise ValueError(f"give exactly one of size and scale, not size={size} and scale={scale}")
    count = len(shape) - 2
    first = 2 if channel_axis(len(shape), data_format) == 1 else 1
    old = shape[first : first + count]
    scales: tuple[float | None, ...] = (None,) * count
    if scale is None:
        new = checked_shape("size", _per_axis("size", size, count))
    else:
        scales = factors = tuple(_checked_scale(s) for s in _per_axis("scale", scale, count))
        new = tuple(int(extent * s) for extent, s in zip(old, factors, strict=True))
    if any(n and not o for o, n in zip(old, new, strict=True)):
        raise ValueError(f"cannot resize {old} to {new}: an empty axis has nothing to repeat")
    after = (*shape[:first], *new, *shape[first + count :])
    return Resize(shape, after, range(first, first + count), scales, mode)


def checked_resize_grad(
    grad: Operand, shape: Sequence[int], size: Size, scale: Scale, mode: str, data_format: str
) -> Resize:
    require_floats(grad=grad)
    resize = checked_resize(checked_shape("shape", shape), size, scale, mode, data_format)
    require_gradient_shape(grad, resize.after)
    return resize


def _per_axis(name: str, value: Any, count: int) -> tuple[Any, ...]:
    values = (value,) * count if isinstance(value, Real) else tuple(value)
    if len(values) != count:
        raise ValueError(f"{name} {value} must have one entry for each of {count} spatial axes")
    return values


def _checked_scale(scale: float) -> float:
    if not 0 < scale < 2**63:
        raise ValueError(f"scale is {scale}; it must be above 0 and below 2**63")
    return float(scale)
