"""Attributes and arrays as JSON, exactly and with no pickle.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is an
object with one key, which names its type.
"""

import math
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, DType, as_dtype, dtype_name, is_inexact


def encode(value: Any) -> Any:
    """Raises TypeError for a type that a reproducer cannot hold."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": encode_elements(np.array(value))[0]}
    if kind is list:
        return [encode(item) for item in value]
    if kind is tuple:
        return {"tuple": [encode(item) for item in value]}
    if kind is dict:
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if kind is slice:
        return {"slice": encode([value.start, value.stop, value.step])}
    if value is Ellipsis:
        return {"ellipsis": None}
    if isinstance(value, np.dtype):
        return {"dtype": _name(value)}
    if isinstance(value, np.generic):
        return {"scalar": [_name(value.dtype), *encode_elements(np.array(value))]}
    if kind is np.ndarray:
        return {"array": [_name(value.dtype), list(value.shape), encode_elements(value)]}
    raise TypeError(f"a reproducer cannot hold a value of type {kind.__qualname__}")


def decode(stored: Any) -> Any:
    match stored:
        case None | bool() | int() | float() | str():
            return stored
        case list():
            return [decode(item) for item in stored]
        case {"float": element}:
            return float(decode_elements([element], as_dtype("float64"))[0])
        case {"tuple": list(items)}:
            return tuple(decode(items))
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"slice": [_, _, _] as parts}:
            return slice(*decode(parts))
        case {"ellipsis": None}:
            return Ellipsis
        case {"dtype": name}:
            return as_dtype(name)
        case {"scalar": [name, element]}:
            return decode_elements([element], as_dtype(name))[0]
        case {"array": [name, list(shape), list(elements)]}:
            return decode_elements(elements, as_dtype(name)).reshape(shape)
    raise ValueError(f"{stored!r:.60} is not a tagged value")


def _name(dtype: DType) -> str:
    try:
        return dtype_name(as_dtype(dtype))
    except ValueError as error:
        raise TypeError(str(error)) from None


def encode_elements(array: Array) -> list[Any]:
    """In C order. A complex number is a pair; a NaN or an infinity is its bits, in hexadecimal."""
    flat = np.ascontiguousarray(array).reshape(-1)
    if flat.dtype.kind == "c":
        parts = encode_elements(flat.view(flat.real.dtype))
        return [parts[start : start + 2] for start in range(0, len(parts), 2)]
    if not is_inexact(flat.dtype):
        return list(flat.tolist())
    with np.errstate(invalid="ignore"):
        numbers = flat.astype(np.float64).tolist()
    bits = flat.view(f"u{flat.itemsize}").tolist()
    return [n if math.isfinite(n) else hex(b) for n, b in zip(numbers, bits, strict=True)]


def decode_elements(elements: list[Any], dtype: DType) -> Array:
    if dtype.kind == "c":
        parts = [part for real, imaginary in elements for part in (real, imaginary)]
        return decode_elements(parts, np.dtype(f"f{dtype.itemsize // 2}")).view(dtype)
    allowed = (int, float, str) if is_inexact(dtype) else int
    for element in elements:
        if not isinstance(element, allowed):
            raise ValueError(f"{element!r:.60} is not a {dtype} value")
    array = np.array([0 if isinstance(e, str) else e for e in elements], dtype)
    for position, element in enumerate(elements):
        if isinstance(element, str):
            array.view(f"u{dtype.itemsize}")[position] = int(element, 16)
    return array
