"""Copy any view to any view of the same shape and dtype."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.strided_copy.axes import CHUNK
from kernelvet.ops.strided_copy.plan import plan_copy


@cache
def _kernel(file: str, name: str) -> kv.Kernel:
    return kv.Kernel(Path(__file__).with_name(file), name)


@lru_cache(maxsize=4096)
def _bound_plan(*layouts: Any) -> tuple[Callable[..., None], bytes]:
    plan = plan_copy(*layouts)
    kernel = _kernel(plan.file, plan.kernel)
    return kernel.bind((plan.blocks,), (plan.threads,), plan.shared_bytes), plan.struct


def copy(x: kv.Tensor, out: kv.Tensor) -> None:
    """Copy between Tensors of one shape and dtype. They may overlap: `x` is read first."""
    if 0 in x.shape:
        return
    if kv.overlap(x, out):
        scratch = kv.empty(x.shape, x.dtype, like=x)
        copy(x, scratch)
        x = scratch
    launch, struct = _bound_plan(
        x.shape, x.strides, out.strides, x.dtype.itemsize, x.ptr % CHUNK, out.ptr % CHUNK
    )
    launch(x, out, struct)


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
