"""numpy's slicing along chosen axes, and its gradient."""

import builtins
from collections.abc import Sequence
from typing import Any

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
    return _window(x, axes, starts, ends, steps, decrease_axes).copy()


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
    window = _window(dx, axes, starts, ends, steps, decrease_axes)
    require_gradient_shape(grad, window.shape)
    window[...] = grad
    return dx


def _window(
    x: Array,
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None,
    decrease_axes: Sequence[int],
) -> Array:
    check_slice(x.ndim, axes, starts, ends, steps)
    index: list[Any] = [builtins.slice(None)] * x.ndim
    for i, axis in enumerate(axes):
        index[axis] = builtins.slice(starts[i], ends[i], None if steps is None else steps[i])
    window: Array = x[*index, ...]  # without the dots, a 0-d array would give a scalar
    check_decrease_axes(window.shape, decrease_axes)
    return window.squeeze(tuple(map(int, decrease_axes)))


def check_slice(
    rank: int, axes: Sequence[int], starts: Bounds, ends: Bounds, steps: Bounds | None
) -> None:
    steps = [None] * len(axes) if steps is None else steps
    for name, values in {"starts": starts, "ends": ends, "steps": steps}.items():
        if len(values) != len(axes):
            raise ValueError(f"{name} {values} must have one entry for each of axes {axes}")
        for value in values:
            if value is not None:
                integer(name, value)
    if 0 in steps:
        raise ValueError(f"steps {steps} holds a step of 0")
    _check_axes("axes", axes, rank)


def check_decrease_axes(sliced_shape: Shape, decrease_axes: Sequence[int]) -> None:
    _check_axes("decrease_axes", decrease_axes, len(sliced_shape))
    for axis in decrease_axes:
        if (extent := sliced_shape[axis]) != 1:
            raise ValueError(f"decrease_axes names axis {axis}, sliced to extent {extent}, not 1")


def _check_axes(name: str, axes: Sequence[int], rank: int) -> None:
    for axis in axes:
        if not -rank <= integer(name, axis) < rank:
            raise ValueError(f"{name} names axis {axis}, which a tensor of rank {rank} lacks")
    if len({int(axis) % rank for axis in axes}) < len(axes):
        raise ValueError(f"{name} {axes} repeats an axis")
