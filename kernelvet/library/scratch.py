"""Temporary tensors for a launcher. In a check they are guarded like any other."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelvet.library import current
from kernelvet.model.dtypes import Array, as_dtype
from kernelvet.model.tensor import Tensor


def empty(shape: int | Sequence[int], dtype: Any, *, like: Tensor) -> Tensor:
    """A contiguous tensor on the place of `like`. Reading it before writing it is a fault."""
    return _scratch(shape, dtype, None, like)


def zeros(shape: int | Sequence[int], dtype: Any, *, like: Tensor) -> Tensor:
    """A contiguous tensor of zeros on the place of `like`."""
    return _scratch(shape, dtype, np.zeros((), as_dtype(dtype)), like)


def upload(values: Array, *, like: Tensor) -> Tensor:
    """A contiguous copy of a numpy array on the place of `like`."""
    return _scratch(values.shape, values.dtype, values, like)


def _scratch(shape: int | Sequence[int], dtype: Any, values: Array | None, like: Tensor) -> Tensor:
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"shape {extents} has a negative extent")
    workspace = getattr(like, "workspace", None) or current.case
    if workspace is None:
        raise TypeError("like= must be a tensor that the launcher was given")
    return workspace.scratch(extents, as_dtype(dtype), values)
