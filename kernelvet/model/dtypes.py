"""The element types that tensors can have."""

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

FLOAT_DTYPES = ("float32", "float16", "bfloat16", "float64")
_INTEGERS = tuple(f"{sign}int{bits}" for bits in (32, 8, 16, 64) for sign in ("", "u"))
WIDEST_ELEMENT = 16  # bytes
ALL_DTYPES = (*FLOAT_DTYPES, *_INTEGERS, "bool", "complex64", "complex128")
FLOAT8_DTYPES = ("float8_e4m3fn", "float8_e5m2")  # which an op must ask for by name
KNOWN_DTYPES = (*ALL_DTYPES, *FLOAT8_DTYPES)

_BY_NAME: dict[str, DType] = {name: np.dtype(name) for name in KNOWN_DTYPES}
_ADDED_TO_NUMPY = frozenset(_BY_NAME[name] for name in ("bfloat16", *FLOAT8_DTYPES))


def as_dtype(dtype: Any) -> DType:
    try:
        return _BY_NAME[dtype if isinstance(dtype, str) else dtype_name(np.dtype(dtype))]
    except (KeyError, TypeError):
        raise ValueError(f"dtype {dtype!r} is not one of {', '.join(KNOWN_DTYPES)}") from None


@functools.cache
def dtype_name(dtype: DType) -> str:
    """`dtype.name`, which numpy works out afresh, slowly, each time."""
    return dtype.name


def is_inexact(dtype: DType) -> bool:
    return dtype.kind in "fc" or dtype in _ADDED_TO_NUMPY


def is_from_ml_dtypes(dtype: DType) -> bool:
    """numpy cannot exchange such an array with another library, but for a view of its bits."""
    return dtype in _ADDED_TO_NUMPY


def is_float8(dtype: DType) -> bool:
    return dtype.itemsize == 1 and dtype in _ADDED_TO_NUMPY


def has_infinities(dtype: DType) -> bool:
    return is_inexact(dtype) and dtype != _BY_NAME["float8_e4m3fn"]


@functools.cache
def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


@functools.cache
def bits_dtype(dtype: DType) -> DType:
    """A type of the same size that numpy copies and compares bit for bit."""
    return np.dtype(f"u{dtype.itemsize}" if dtype.itemsize <= 8 else f"V{dtype.itemsize}")
