"""The channel shuffle and its gradient: a transposed view, and strided_copy's kernels."""

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.launching import Result
from kernelvet.ops.shuffle_channel.inputs import inputs
from kernelvet.ops.strided_copy import copy
from kernelvet.references.shuffle_channel import check_shuffle


def _grouped(x: kv.Tensor, group: int, data_format: str, *, shuffled: bool) -> kv.Tensor:
    """`x` with its channel axis split into (which group, which member of it)."""
    axis = x.ndim - 1 if data_format == "NHWC" else 1
    group = int(group)
    members, stride = x.shape[axis] // group, x.strides[axis]
    split = (stride, group * stride) if shuffled else (members * stride, stride)
    return x.view(
        (*x.shape[:axis], group, members, *x.shape[axis + 1 :]),
        (*x.strides[:axis], *split, *x.strides[axis + 1 :]),
    )


def _result(x: kv.Tensor, group: int, data_format: str = "NCHW") -> Result:
    check_shuffle(x.shape, group, data_format)
    return x.shape, x.dtype


@kv.op(
    reference=references.shuffle_channel,
    inputs=inputs("x"),
    compare="bits",
    raises=(ValueError,),
    may_overlap="x",
    gradient="shuffle_channel_grad",
)
@kv.array_function(result=_result, repeatable=True, backward="shuffle_channel_grad")
def shuffle_channel(x: kv.Tensor, group: int, data_format: str = "NCHW", *, out: kv.Tensor) -> None:
    """With m = C / group, send channel i * m + j to j * group + i."""
    copy(
        _grouped(x, group, data_format, shuffled=False),
        _grouped(out, group, data_format, shuffled=True),
    )


def _gradient_result(grad: kv.Tensor, group: int, data_format: str = "NCHW") -> Result:
    return _result(grad, group, data_format)


@kv.op(
    reference=references.shuffle_channel_grad,
    inputs=inputs("grad"),
    compare="bits",
    raises=(ValueError,),
    may_overlap="grad",
    gradient_of="shuffle_channel",
)
@kv.array_function(result=_gradient_result, repeatable=True, backward="shuffle_channel")
def shuffle_channel_grad(
    grad: kv.Tensor, group: int, data_format: str = "NCHW", *, out: kv.Tensor
) -> None:
    """Undo `shuffle_channel` with the same arguments."""
    copy(
        _grouped(grad, group, data_format, shuffled=True),
        _grouped(out, group, data_format, shuffled=False),
    )
