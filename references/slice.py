"""numpy's slicing along chosen axes, and its gradient."""

import builtins
from collections.abc import Sequence

import numpy as np

from kernelvet.references.arguments import (
    Array,
    Shape,
    checked_shape,
    integer,
    require_gradient_shape,
)

Bounds = Sequence[int | None]


def slice(
    x: Array,
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
) -> Array:
    """A copy of `x[start:end:step]` along each of `axes`, without the `decrease_axes`."""
    window = _window(x, slice_per_axis(x.ndim, axes, starts, ends, steps))
    return window.squeeze(dropped_axes(window.shape, decrease_axes)).copy()


def slice_grad(
    grad: Array,
    shape: Sequence[int],
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
) -> Array:
    """An array of `shape` with `grad` where `slice` reads, and zero elsewhere."""
    dx = np.zeros(checked_shape("shape", shape), grad.dtype)
    window = _window(dx, slice_per_axis(dx.ndim, axes, starts, ends, steps))
    window = window.squeeze(dropped_axes(window.shape, decrease_axes))
    require_gradient_shape(grad, window.shape)
    window[...] = grad
    return dx


def slice_per_axis(
    rank: int, axes: Sequence[int], starts: Bounds, ends: Bounds, steps: Bounds | None
) -> list[builtins.slice]:
    """Checks the arguments, and spells them as one Python slice for each axis."""
    steps = [None] * len(axes) if steps is None else steps
    columns = {"starts": starts, "ends": ends, "steps": steps}
    for name, values in columns.items():
        if len(values) != len(axes):
            raise ValueError(f"{name} {values} must have one entry for each of axes {axes}")
    if 0 in steps:
        raise ValueError(f"steps {steps} holds a step of 0")
    slices = [builtins.slice(None)] * rank
    for i, axis in enumerate(_distinct_axes("axes", axes, rank)):
        slices[axis] = builtins.slice(*(_bound(name, row[i]) for name, row in columns.items()))
    return slices


def dropped_axes(sliced_shape: Shape, decrease_axes: Sequence[int]) -> tuple[int, ...]:
    """Checks `decrease_axes`, and counts them from the front."""
    dropped = _distinct_axes("decrease_axes", decrease_axes, len(sliced_shape))
    for axis in dropped:
        if (extent := sliced_shape[axis]) != 1:
            raise ValueError(f"decrease_axes names axis {axis}, sliced to extent {extent}, not 1")
    return dropped


def _window(x: Array, slices: list[builtins.slice]) -> Array:
    return x[tuple(slices)] if slices else x  # x[()] would be a scalar, not a view


def _bound(name: str, value: int | None) -> int | None:
    return None if value is None else integer(name, value)


def _distinct_axes(name: str, axes: Sequence[int], rank: int) -> tuple[int, ...]:
    for axis in axes:
        if not -rank <= integer(name, axis) < rank:
            raise ValueError(f"{name} names axis {axis}, which a tensor of rank {rank} lacks")
    wrapped = tuple(int(axis) % rank for axis in axes)
    if len(set(wrapped)) < len(wrapped):
        raise ValueError(f"{name} {axes} repeats an axis")
    return wrapped
