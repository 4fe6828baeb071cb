"""Copies between views."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import numpy as np
import torch

from benchmarks.kernels import views
from benchmarks.kernels.case import Calls, Case, as_cupy, random_tensor
from benchmarks.kernels.views import View
from kernelvet import ops
from kernelvet.model.layout import dense_strides
from kernelvet.ops.strided_copy.plan import plan_copy

RANDOM_CASES = 80  # of each group
RANDOM_GROUPS = {
    "random, 4 KB to 16 MB": (1 << 12, 1 << 24),
    "random, 16 MB to 1 GB": (1 << 24, 1 << 30),
}


def cases(seed: int) -> Iterator[Case]:
    for label, x in sorted(views.named_views(), key=lambda named: named[0]):
        yield case("named copies", label, x, views.dense(x.shape, x.dtype.name), listed=True)
    rng = random.Random(seed)
    for group, sizes in RANDOM_GROUPS.items():
        for _ in range(RANDOM_CASES):
            x, out = views.random_views(rng, *sizes)
            label = f"{x.shape} from byte strides {x.strides} to {out.strides}"
            yield case(group, label, x, out, listed=False)


def case(group: str, label: str, x: View, out: View, listed: bool) -> Case:
    prepare = functools.partial(_prepare, x, out)
    return Case(group, label, x.dtype.name, views.moved_bytes(x, out), prepare, listed=listed)


def on_device(view: View) -> tuple[cupy.ndarray, torch.Tensor]:
    """New memory in the view's layout. PyTorch's view of it runs forwards on every axis."""
    buffer: Any = view.base
    memory = random_tensor(buffer.shape, view.dtype.name)
    start = as_cupy(memory).data + (view.ctypes.data - views.start_of(view))
    lowest = np.lib.array_utils.byte_bounds(view)[0] - views.start_of(view)
    strides = [abs(stride) // view.itemsize for stride in view.strides]
    return (
        cupy.ndarray(view.shape, view.dtype, start, view.strides),
        memory.as_strided(view.shape, strides, lowest // view.itemsize),
    )


def _prepare(x: View, out: View) -> Calls:
    (cupy_x, torch_x), (cupy_out, torch_out) = on_device(x), on_device(out)
    flipped = [axis for axis, stride in enumerate(x.strides) if stride < 0]
    flip_suffices = flipped and torch_x.is_contiguous() and torch_out.is_contiguous()

    def with_torch(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        if flip_suffices:
            return source.flip(flipped)
        return target.copy_(source.flip(flipped) if flipped else source)

    def with_cupy() -> cupy.ndarray:
        cupy.copyto(cupy_out, cupy_x)
        return cupy_out

    ours = functools.partial(ops.strided_copy, cupy_x, out=cupy_out)
    return Calls(ours, with_torch, (torch_x, torch_out), with_cupy)


def host_calls() -> dict[str, Callable[[], Any]]:
    torch_x = random_tensor((8, 16, 32), "float32").permute(2, 0, 1)
    torch_out = random_tensor(torch_x.shape, "float32")
    x, out = as_cupy(torch_x), as_cupy(torch_out)
    extents = itertools.count(30)

    def plan_new_shape() -> object:
        shape = (31, 17, 560, next(extents))
        return plan_copy(shape, dense_strides(shape[::-1])[::-1], dense_strides(shape), 2, 0, 0)

    return {
        "kernelvet, CuPy arrays: `strided_copy(x, out=out)`": lambda: ops.strided_copy(x, out=out),
        "PyTorch: `out.copy_(x)`": lambda: torch_out.copy_(torch_x),
        "CuPy: `copyto(out, x)`": lambda: cupy.copyto(out, x),
        "kernelvet, CuPy arrays: `strided_copy(x)`": lambda: ops.strided_copy(x),
        "PyTorch: `x.contiguous()`": torch_x.contiguous,
        "CuPy: `ascontiguousarray(x)`": lambda: cupy.ascontiguousarray(x),
        "kernelvet: planning tiles for a new shape of rank 4": plan_new_shape,
    }
