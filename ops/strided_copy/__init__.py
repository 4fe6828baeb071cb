"""Copy any view to any view of the same shape and dtype."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.fast_division import divider, pack_indices

MAX_RANK = 16


@cache
def _kernel(itemsize: int) -> kv.Kernel:
    return kv.Kernel(Path(__file__).with_name("copy.cu"), f"copy_words<{itemsize}>")


def copy(x: kv.Tensor, out: kv.Tensor) -> None:
    """Copy between Tensors of one shape and dtype. They may overlap: `x` is read first."""
    if x.size and kv.overlap(x, out):
        scratch = kv.empty(x.shape, x.dtype, like=x)
        copy(x, scratch)
        x = scratch
    axes = [axis for axis in zip(x.shape, x.strides, out.strides, strict=True) if axis[0] != 1]
    if x.size:
        fields = [x.size, len(axes)]
        for extent, x_stride, out_stride in reversed(axes):
            fields += [*divider(extent, 64), x_stride, out_stride]
        fields += [0] * 5 * (MAX_RANK - len(axes))
        blocks = min(-(-x.size // 256), 1 << 20)
        _kernel(x.dtype.itemsize)((blocks,), (256,), (x, out, pack_indices(fields, 64)))


def _result(x: kv.Tensor) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return x.shape, x.dtype


@kv.op(
    reference=references.strided_copy,
    inputs={"x": kv.tensors("...", dtypes=kv.ALL_DTYPES, values="any")},
    compare="bits",
    may_overlap="x",
)
@kv.array_function(result=_result)
def strided_copy(x: kv.Tensor, *, out: kv.Tensor) -> None:
    """Copy `x`, in any layout, to `out`, in any layout. Where they overlap, `x` is read first."""
    copy(x, out)
