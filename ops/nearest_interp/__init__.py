"""Nearest-neighbour resizing, and its gradient."""

from collections.abc import Sequence

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.launching import Result, layout_of
from kernelvet.ops.nearest_interp.geometry import resize_of
from kernelvet.ops.nearest_interp.inputs import forward_inputs, gradient_inputs
from kernelvet.ops.nearest_interp.plan import plan_forward, plan_gradient
from kernelvet.ops.strided_copy import apart, clear, copy
from kernelvet.references.nearest_interp import Scale, Size, checked_resize, checked_resize_grad


def _result(
    x: kv.Tensor,
    size: Size = None,
    scale: Scale = None,
    mode: str = "floor",
    data_format: str = "NCHW",
) -> Result:
    checked_resize(x.shape, size, scale, mode, data_format)
    return resize_of(x.shape, size, scale, mode, data_format).after, x.dtype


@kv.op(
    reference=references.nearest_interp,
    inputs=forward_inputs(),
    compare="bits",
    raises=(ValueError,),
    may_overlap="x",
    gradient="nearest_interp_grad",
)
@kv.array_function(result=_result, repeatable=True, backward="nearest_interp_grad")
def nearest_interp(
    x: kv.Tensor,
    size: Size = None,
    scale: Scale = None,
    mode: str = "floor",
    data_format: str = "NCHW",
    *,
    out: kv.Tensor,
) -> None:
    """Resize the one to three spatial axes of `x` to `size`, or by `scale`."""
    resize = resize_of(x.shape, size, scale, mode, data_format)
    if resize.before == resize.after:
        copy(x, out)
    elif out.size:
        x = apart(x, out)
        plan_forward(resize, layout_of(x), layout_of(out), x.dtype.itemsize)(x, out)


def _gradient_result(
    grad: kv.Tensor,
    shape: Sequence[int],
    size: Size = None,
    scale: Scale = None,
    mode: str = "floor",
    data_format: str = "NCHW",
) -> Result:
    checked_resize_grad(grad, shape, size, scale, mode, data_format)
    return tuple(map(int, shape)), grad.dtype


@kv.op(
    reference=references.nearest_interp_grad,
    inputs=gradient_inputs(),
    raises=(ValueError,),
    may_overlap="grad",
    gradient_of="nearest_interp",
)
@kv.array_function(result=_gradient_result, repeatable=True, backward="nearest_interp")
def nearest_interp_grad(
    grad: kv.Tensor,
    shape: Sequence[int],
    size: Size = None,
    scale: Scale = None,
    mode: str = "floor",
    data_format: str = "NCHW",
    *,
    out: kv.Tensor,
) -> None:
    """For each element of an input of `shape`, sum `grad` over its copies."""
    resize = resize_of(out.shape, size, scale, mode, data_format)
    if resize.before == resize.after:
        copy(grad, out)
    elif grad.size:
        grad = apart(grad, out)
        plan_gradient(resize, layout_of(grad), layout_of(out), grad.dtype)(grad, out)
    else:
        clear(out)
