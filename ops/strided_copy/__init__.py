"""Copy any view to any view of the same shape and dtype."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from kernelvet.ops.strided_copy.axes import SECTOR
from kernelvet.ops.strided_copy.plan import plan_copy


@cache
def _kernel(file: str, name: str) -> kv.Kernel:
    return kv.Kernel(Path(__file__).with_name(file), name)


@lru_cache(maxsize=4096)
def _prepare(
    shape: tuple[int, ...],
    x_strides: tuple[int, ...],
    out_strides: tuple[int, ...],
    itemsize: int,
    x_phase: int,
    out_phase: int,
    tile_bytes: int | None,
) -> tuple[Callable[..., None], bytes, range]:
    """The launch, its struct, and the values of out.ptr - x.ptr at which the two spans overlap."""
    plan = plan_copy(shape, x_strides, out_strides, itemsize, x_phase, out_phase, tile_bytes)
    launch = _kernel(plan.file, plan.kernel).bind(plan.blocks, plan.threads, plan.shared_bytes)
    x_low, x_high = _reach(shape, x_strides)
    out_low, out_high = _reach(shape, out_strides)
    return launch, plan.struct, range((x_low - out_high - 1) * itemsize + 1, (x_high - out_low + 1) * itemsize)


def _reach(shape, strides):
    ends = [(n - 1) * s for n, s in zip(shape, strides)]
    return sum(e for e in ends if e < 0), sum(e for e in ends if e > 0)


def copy(x: kv.Tensor, out: kv.Tensor, tile_bytes: int | None = None) -> None:
    """Copy between Tensors of one shape and dtype. They may overlap: `x` is read first."""
    if 0 in x.shape:
        return
    launch, struct, overlapping = _prepare(
        x.shape, x.strides, out.strides, x.dtype.itemsize, x.ptr % SECTOR, out.ptr % SECTOR, tile_bytes
    )
    if out.ptr - x.ptr in overlapping:
        scratch = kv.empty(x.shape, x.dtype, like=x)
        copy(x, scratch, tile_bytes)
        copy(scratch, out, tile_bytes)
    else:
        launch(x, out, struct)


def _result(x: kv.Tensor, tile_bytes: int | None = None) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return x.shape, x.dtype


@kv.op(
    reference=lambda x, tile_bytes: references.strided_copy(x),
    inputs={
        "x": kv.tensors("...", dtypes=kv.ALL_DTYPES, values="any"),
        "tile_bytes": st.sampled_from([None, 256, 1024, 16384]),
    },
    compare="bits",
    may_overlap="x",
)
@kv.array_function(result=_result)
def strided_copy(x: kv.Tensor, tile_bytes: int | None = None, *, out: kv.Tensor) -> None:
    """Copy `x`, in any layout, to `out`, in any layout. Where they overlap, `x` is read first."""
    copy(x, out, tile_bytes)
