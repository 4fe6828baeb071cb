"""Checks on arguments that several operators share. The ops use them too, so both refuse alike."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

FLOATS = ("float16", "bfloat16", "float32", "float64")
DATA_FORMATS = ("NCHW", "NHWC")


class Operand(Protocol):
    """What the checks need of an array or a Tensor."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes integers, not {value!r}") from None


def checked_shape(name: str, extents: Iterable[int]) -> Shape:
    shape = tuple(integer(name, extent) for extent in extents)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"{name} {shape} has a negative extent")
    return shape


def channel_axis(rank: int, data_format: str) -> int:
    if data_format not in DATA_FORMATS:
        raise ValueError(f"data_format is {data_format!r}; use one of {DATA_FORMATS}")
    return 1 if data_format == "NCHW" else rank - 1


def checked_offsets(name: str, offsets: Sequence[int], rows: int | None = None) -> Array:
    """Sequence boundaries `[0, ..., rows]` as int64."""
    bounds = np.asarray(offsets)
    if bounds.ndim != 1 or bounds.size == 0:
        raise ValueError(f"{name} is {offsets!r}; it must be a flat list that starts with 0")
    if bounds.dtype.kind not in "iu":
        raise TypeError(f"{name} takes 64-bit integers, not {bounds.dtype} values")
    bounds = bounds.astype(np.int64)
    if bounds[0] != 0:
        raise ValueError(f"{name} starts at {bounds[0]}, not 0")
    if (falls := np.flatnonzero(bounds[1:] < bounds[:-1])).size:
        raise ValueError(f"{name} falls from {bounds[falls[0]]} to {bounds[falls[0] + 1]}")
    if rows is not None and bounds[-1] != rows:
        raise ValueError(f"{name} ends at {bounds[-1]}, but there are {rows} rows")
    return bounds


def require_floats(**operands: Operand) -> None:
    """All have one dtype, and it is a real float."""
    dtypes = {name: operand.dtype.name for name, operand in operands.items()}
    for name, dtype in dtypes.items():
        if dtype not in FLOATS:
            raise TypeError(f"{name} is {dtype}; use one of {FLOATS}")
    if len(set(dtypes.values())) > 1:
        raise TypeError(f"the dtypes must be equal, but are {dtypes}")


def require_gradient_shape(grad: Operand, result: Shape) -> None:
    if grad.shape != result:
        raise ValueError(f"grad has shape {grad.shape}, but the forward result has shape {result}")
