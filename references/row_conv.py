"""Deep Speech 2's look-ahead convolution, and its gradients."""

from collections.abc import Iterator, Sequence

import numpy as np

from kernelvet.references.arguments import (
    Array,
    Operand,
    checked_offsets,
    require_floats,
    require_gradient_shape,
)


def row_conv(x: Array, weight: Array, offsets: Sequence[int] | None = None) -> Array:
    """out[t, d] = sum over k of weight[k, d] * x[t + k, d], while t + k is in t's sequence."""
    bounds = checked_row_conv(x, weight, offsets)
    rows, taps = _rows(x), _rows(weight)
    out = np.zeros_like(rows)
    for t, k in _terms(x, len(weight), bounds):
        out[t] += taps[k] * rows[t + k]
    return out.reshape(x.shape).astype(x.dtype)


def row_conv_grad(
    grad: Array, x: Array, weight: Array, offsets: Sequence[int] | None = None
) -> tuple[Array, Array]:
    """The gradients of `row_conv` with respect to `x` and `weight`."""
    bounds = checked_row_conv_grad(grad, x, weight, offsets)
    grads, rows, taps = _rows(grad), _rows(x), _rows(weight)
    dx, dweight = np.zeros_like(rows), np.zeros_like(taps)
    for t, k in _terms(x, len(weight), bounds):
        dx[t + k] += taps[k] * grads[t]
        dweight[k] = (grads[t] * rows[t + k]).sum(axis=0)
    return dx.reshape(x.shape).astype(x.dtype), dweight.astype(x.dtype)


def _rows(x: Array) -> Array:
    return x.astype(np.float64).reshape(np.prod(x.shape[:-1]), x.shape[-1])


def _terms(x: Array, taps: int, bounds: Array | None) -> Iterator[tuple[Array, int]]:
    """Each tap k, with the rows t for which t + k is in the same sequence."""
    if x.size == 0:
        return
    if bounds is None:
        bounds = np.arange(x.shape[0] + 1) * x.shape[1]
    rows_left = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(bounds[-1])
    for k in range(min(taps, rows_left.max())):
        yield np.flatnonzero(rows_left > k), k


def checked_row_conv(x: Operand, weight: Operand, offsets: Sequence[int] | None) -> Array | None:
    """Checks the arguments, and gives the offsets as an array."""
    require_floats(x=x, weight=weight)
    if len(x.shape) != (3 if offsets is None else 2):
        raise ValueError(f"x has shape {x.shape}; it is (B, T, D), or (rows, D) with offsets")
    if weight.shape[1:] != x.shape[-1:]:
        raise ValueError(f"weight has shape {weight.shape}; it must be (K, {x.shape[-1]})")
    return None if offsets is None else checked_offsets("offsets", offsets, x.shape[0])


def checked_row_conv_grad(
    grad: Operand, x: Operand, weight: Operand, offsets: Sequence[int] | None
) -> Array | None:
    require_floats(grad=grad, x=x)
    require_gradient_shape(grad, x.shape)
    return checked_row_conv(x, weight, offsets)
