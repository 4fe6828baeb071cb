"""What a module of cases, such as strided_copy.py, gives the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cupy
import torch


@dataclass(frozen=True)
class Calls:
    """One job on one set of buffers. Each call returns its result: an array, or a tuple of them."""

    kernelvet: Callable[[], Any]
    torch_function: Callable[..., Any]  # eager or compiled; its result is the expected one
    torch_arguments: tuple[Any, ...]
    cupy: Callable[[], Any] | None = None


@dataclass(frozen=True)
class Case:
    group: str  # cases of one group share a table and a geometric mean
    label: str
    dtype: str
    moved_bytes: int  # distinct input read plus output written
    prepare: Callable[[], Calls]  # allocates new buffers each time
    tolerance: float = 0.0  # as a share of the largest expected magnitude
    listed: bool = True  # whether the docs give it a row


def random_tensor(shape: tuple[int, ...], dtype: str) -> torch.Tensor:
    kind = getattr(torch, dtype)
    if kind.is_floating_point or kind.is_complex:
        return torch.randn(shape, dtype=kind, device="cuda")
    return torch.randint(0, 128, shape, dtype=kind, device="cuda")


def as_cupy(tensor: torch.Tensor) -> cupy.ndarray:
    """The same memory. Call it before the timing: an export is not allowed in a graph."""
    return cupy.from_dlpack(tensor)
