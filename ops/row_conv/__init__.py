"""Look-ahead convolution over a dense or a ragged batch, and its gradients."""

from collections.abc import Sequence

import numpy as np

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.launching import Result, layout_of
from kernelvet.ops.row_conv.inputs import inputs
from kernelvet.ops.row_conv.plan import Batch, plan_look_ahead, plan_weight_gradient
from kernelvet.ops.strided_copy import apart, clear
from kernelvet.references.arguments import Array
from kernelvet.references.row_conv import checked_row_conv, checked_row_conv_grad

_AHEAD, _BEHIND = 1, -1


def _batch(x: kv.Tensor, bounds: Array | None) -> tuple[Batch, kv.Tensor | None]:
    """The sequences of `x`, and for a ragged batch their offsets on its place."""
    if bounds is None:
        return Batch(*x.shape[:2]), None
    return Batch(len(bounds) - 1, int(np.diff(bounds).max())), kv.upload(bounds, like=x)


def _look(
    direction: int,
    x: kv.Tensor,
    weight: kv.Tensor,
    out: kv.Tensor,
    batch: Batch,
    table: kv.Tensor | None,
) -> None:
    layouts = layout_of(x), layout_of(weight), layout_of(out)
    plan_look_ahead(*layouts, batch, x.dtype, direction)(x, weight, out, table)


def _result(x: kv.Tensor, weight: kv.Tensor, offsets: Sequence[int] | None = None) -> Result:
    checked_row_conv(x, weight, offsets)
    return x.shape, x.dtype


@kv.op(
    reference=references.row_conv,
    inputs=inputs("x"),
    raises=(ValueError,),
    may_overlap=("x", "weight"),
    gradient="row_conv_grad",
)
@kv.array_function(result=_result, repeatable=True, backward="row_conv_grad")
def row_conv(
    x: kv.Tensor, weight: kv.Tensor, offsets: Sequence[int] | None = None, *, out: kv.Tensor
) -> None:
    """out[t, d] = sum over k of weight[k, d] * x[t + k, d], while t + k is in t's sequence."""
    bounds = checked_row_conv(x, weight, offsets)
    if x.size:
        _look(_AHEAD, apart(x, out), apart(weight, out), out, *_batch(x, bounds))


def _gradient_result(
    grad: kv.Tensor, x: kv.Tensor, weight: kv.Tensor, offsets: Sequence[int] | None = None
) -> list[Result]:
    checked_row_conv_grad(grad, x, weight, offsets)
    return [(x.shape, x.dtype), (weight.shape, x.dtype)]


@kv.op(
    reference=references.row_conv_grad,
    inputs=inputs("grad", "x"),
    out=("any", "any"),
    raises=(ValueError,),
    may_overlap=("grad", "x", "weight"),
    gradient_of="row_conv",
)
@kv.array_function(result=_gradient_result, repeatable=True)
def row_conv_grad(
    grad: kv.Tensor,
    x: kv.Tensor,
    weight: kv.Tensor,
    offsets: Sequence[int] | None = None,
    *,
    out: tuple[kv.Tensor, kv.Tensor],
) -> None:
    """The gradients of `row_conv`: (dx, dweight)."""
    bounds = checked_row_conv_grad(grad, x, weight, offsets)
    dx, dweight = out
    if not x.size:
        clear(dweight)
        return
    grad, x, weight = (apart(each, dx, dweight) for each in (grad, x, weight))
    batch, table = _batch(x, bounds)
    _look(_BEHIND, grad, weight, dx, batch, table)
    taps, columns = weight.shape
    if taps > batch.longest:  # the later taps never meet a row
        clear(dweight)
        dweight = dweight.view((batch.longest, columns), dweight.strides)
    if taps:
        layouts = layout_of(grad), layout_of(x), layout_of(dweight)
        shape, sum_parts, add_parts = plan_weight_gradient(*layouts, batch, x.dtype)
        partial = kv.empty(shape, "float64" if x.dtype.itemsize == 8 else "float32", like=x)
        sum_parts(grad, x, partial, table)
        add_parts(partial, dweight)
