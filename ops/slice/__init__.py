"""Slicing and its gradient: a view, and strided_copy's kernels."""

from collections.abc import Sequence

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.launching import Result
from kernelvet.ops.slice.inputs import forward_inputs, gradient_inputs
from kernelvet.ops.slice.plan import window
from kernelvet.ops.strided_copy import apart, clear, copy
from kernelvet.references.arguments import checked_shape, require_gradient_shape
from kernelvet.references.slice import Bounds


def _result(
    x: kv.Tensor,
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
) -> Result:
    return window(x.shape, x.strides, axes, starts, ends, steps, decrease_axes).shape, x.dtype


@kv.op(
    reference=references.slice,
    inputs=forward_inputs(),
    compare="bits",
    raises=(ValueError,),
    may_overlap="x",
    gradient="slice_grad",
)
@kv.array_function(result=_result, repeatable=True, backward="slice_grad")
def slice(
    x: kv.Tensor,
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
    *,
    out: kv.Tensor,
) -> None:
    """Copy `x[start:end:step]` along each of `axes`, dropping the `decrease_axes`."""
    part = window(x.shape, x.strides, axes, starts, ends, steps, decrease_axes)
    copy(x.view(part.shape, part.strides, part.offset), out)


def _gradient_result(
    grad: kv.Tensor,
    shape: Sequence[int],
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
) -> Result:
    shape = checked_shape("shape", shape)
    part = window(shape, (0,) * len(shape), axes, starts, ends, steps, decrease_axes)
    require_gradient_shape(grad, part.shape)
    return shape, grad.dtype


@kv.op(
    reference=references.slice_grad,
    inputs=gradient_inputs(),
    compare="bits",
    raises=(ValueError,),
    may_overlap="grad",
    gradient_of="slice",
)
@kv.array_function(result=_gradient_result, repeatable=True, backward="slice")
def slice_grad(
    grad: kv.Tensor,
    shape: Sequence[int],
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None = None,
    decrease_axes: Sequence[int] = (),
    *,
    out: kv.Tensor,
) -> None:
    """Put `grad` where `slice` reads an input of `shape`, and zero elsewhere."""
    part = window(out.shape, out.strides, axes, starts, ends, steps, decrease_axes)
    if grad.size < out.size:
        grad = apart(grad, out)
        clear(out)
    copy(grad, out.view(part.shape, part.strides, part.offset))
