"""Values and text as Python source. Nothing that a user wrote can become code here."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, DType, dtype_name, is_from_ml_dtypes, is_inexact

MOST_LISTED = 256  # elements of one array


class Code(str):
    """Source text, which `literal` leaves as it is."""

    def __repr__(self) -> str:
        return str.__str__(self)


def _refuse(value: Any) -> str:
    raise TypeError(f"a {type(value).__qualname__} has no literal")


def literal(value: Any, otherwise: Callable[[Any], str] = _refuse) -> str:
    """An expression for plain data. `otherwise` spells anything else that it holds."""

    def each(items: Any) -> str:
        return ", ".join(literal(item, otherwise) for item in items)

    kind = type(value)
    if kind is Code:
        return str(value)
    if kind is str and value.count("\n") > 1:
        return text_block(value)
    if value is None or value is Ellipsis or kind in (bool, int, str, bytes, range):
        return repr(value)
    if kind is float:
        return repr(value) if math.isfinite(value) else f'float("{value}")'
    if kind is list:
        return f"[{each(value)}]"
    if kind is tuple:
        return f"({each(value)}{',' * (len(value) == 1)})"
    if kind is dict:
        return "{" + ", ".join(f"{each([k])}: {each([v])}" for k, v in value.items()) + "}"
    if kind is slice:
        return f"slice({each([value.start, value.stop, value.step])})"
    if isinstance(value, np.dtype):
        return f"np.dtype({dtype_literal(value)})"
    if isinstance(value, np.generic):
        return f"{array_literal(np.asarray(value))}[()]"
    return array_literal(value) if kind is np.ndarray else otherwise(value)


def dtype_literal(dtype: DType) -> str:
    name = dtype_name(dtype)
    return f"ml_dtypes.{name}" if is_from_ml_dtypes(dtype) else repr(name)


def array_literal(array: Array) -> str:
    """Exact: where there is a NaN, whose payload may matter, it is spelled in bits."""
    dtype = dtype_literal(array.dtype)
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    if array.dtype.kind == "c" or (is_inexact(array.dtype) and np.isnan(array).any()):
        content = f"bytes.fromhex({array.tobytes().hex(' ', array.itemsize)!r})"
        return f"np.frombuffer({content}, {dtype}).reshape({array.shape}).copy()"
    numbers = array.astype(np.float64) if is_inexact(array.dtype) else array
    return f"np.array({literal(numbers.tolist())}, {dtype})"


def text_block(text: str) -> str:
    """A triple-quoted string that keeps its lines."""
    escaped = "".join(c if c == "\n" else _escaped(c) for c in text.replace("\\", "\\\\"))
    ending = '\n"""' if text.endswith("\n") else '\\\n"""'  # so that a last quote closes nothing
    return '"""\\\n' + escaped.replace('"""', '\\"\\"\\"').removesuffix("\n") + ending


def comment(text: str) -> str:
    return "\n".join(f"# {''.join(map(_escaped, line))}".rstrip() for line in text.split("\n"))


def spaced(statements: list[str]) -> str:
    """With blank lines around each that has several lines."""
    groups = itertools.groupby(statements, lambda text: "\n" in text)
    return "\n\n\n".join(("\n\n\n" if is_long else "\n").join(each) for is_long, each in groups)


def _escaped(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
