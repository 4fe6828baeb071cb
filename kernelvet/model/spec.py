"""What a kernel accepts: the specs of its tensors, and bounds on their extents."""

import functools
import math
import operator
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kernelvet.model.dtypes import Array, DType, as_dtype
from kernelvet.model.layout import PROMISES

ELLIPSIS = "..."
MAX_ALIGN = 4096
UNBOUNDED = 2**62

Values: TypeAlias = str | tuple[float, float] | Array
Bounds: TypeAlias = tuple[int | None, int | None] | range | int | Set[int]


@dataclass(frozen=True, eq=False)
class TensorSpec:
    """The shapes, dtypes, layouts and values that one tensor of an op may have."""

    shape: tuple[int | str, ...] | None  # extents, names and ELLIPSIS; None: the reference's
    dtypes: tuple[DType, ...] | None  # None: float32 for an input, the reference's for an output
    layouts: str
    align: int | None
    values: Values
    own_dtype: bool
    unique: bool = False
    unused: str | None = None  # "any": elements that the reference ignores may hold anything


def tensors(
    shape: str | Sequence[int | str] | None = None,
    dtypes: Any = None,
    layouts: str = "any",
    align: int | None = None,
    values: Any = "finite",
    *,
    own_dtype: bool = False,
    unique: bool = False,
    unused: str | None = None,
) -> TensorSpec:
    """Describes a tensor operand.

    `shape` is a tuple, or a pattern such as "rows cols", "n 3 h 2*w" or "... d". Equal names are
    equal across tensors. Tensors with equal `dtypes` (float32 by default) get the same dtype,
    unless `own_dtype`. `layouts` and `align` (in bytes) are what the kernel needs of its caller.
    `values` is "finite", "any", an inclusive (low, high), or an array. With `unique`, no value
    occurs twice. With `unused="any"`, elements that the reference ignores may hold anything, NaN
    too. As `out=`, a spec may leave the shape and the dtype to the reference.
    """
    if layouts not in PROMISES:
        raise ValueError(f"layouts={layouts!r} is not one of {', '.join(PROMISES)}")
    if align is not None and (not 1 <= align <= MAX_ALIGN or align & (align - 1)):
        raise ValueError(f"align={align!r} is not a power of two from 1 to {MAX_ALIGN}")
    values = _values(values)
    if unused not in (None, "any"):
        raise ValueError(f'unused={unused!r} is not "any" or None')
    if unique and unused:
        raise ValueError('unique=True and unused="any" cannot both hold')
    if isinstance(values, np.ndarray):
        if unique:
            raise ValueError("unique=True needs a range of values to draw from, not an array")
        shape = values.shape if shape is None else shape
    if dtypes is not None:
        listed = dtypes if isinstance(dtypes, tuple | list) else (dtypes,)
        dtypes = tuple(map(as_dtype, listed))
        if not dtypes:
            raise ValueError("dtypes is empty: name at least one")
    pattern = None if shape is None else _pattern(shape)
    return TensorSpec(pattern, dtypes, layouts, align, values, own_dtype, unique, unused)


def _values(values: Any) -> Values:
    if isinstance(values, np.ndarray | np.generic | list):
        return np.array(values, order="C")
    if isinstance(values, tuple) and len(values) == 2 and values[0] <= values[1]:
        low, high = (end.item() if isinstance(end, np.generic) else end for end in values)
        return low, high
    if isinstance(values, str) and values in ("finite", "any"):
        return values
    raise ValueError(f'values={values!r} is not "finite", "any", (low, high) or an array')


def _pattern(shape: str | Sequence[Any]) -> tuple[int | str, ...]:
    words = shape.replace(",", " ").split() if isinstance(shape, str) else shape
    pattern: list[int | str] = []
    for word in words:
        if word is Ellipsis or word == ELLIPSIS:
            pattern.append(ELLIPSIS)
        elif str(word).isdecimal():
            pattern.append(int(word))
        elif isinstance(word, str) and all(
            f.isidentifier() or f.isdecimal() for f in _factors(word)
        ):
            pattern.append(word)
        else:
            raise ValueError(
                f"shape {shape!r} holds {word!r}: use names, extents, their sums and products "
                "without spaces, and one ..."
            )
    if pattern.count(ELLIPSIS) > 1:
        raise ValueError(f"shape {shape!r} holds ... more than once")
    return tuple(pattern)


@functools.cache
def _factors(word: str) -> list[str]:
    return re.split(r"[*+]", word)


def names_in(pattern: Sequence[int | str]) -> list[str]:
    """Each as often as it occurs, alone or in an expression such as "2*d". ELLIPSIS is one too."""
    words = (word for word in pattern if isinstance(word, str))
    return [factor for word in words for factor in _factors(word) if not factor.isdecimal()]


def extent_of(word: int | str, dims: Mapping[str, int]) -> int:
    if isinstance(word, int) or word in dims:
        return word if isinstance(word, int) else dims[word]
    terms = (term.split("*") for term in word.split("+"))
    return sum(math.prod(int(f) if f.isdecimal() else dims[f] for f in term) for term in terms)


def allowed_extents(name: str, bounds: Bounds) -> Sequence[int]:
    """In ascending order."""
    allowed: Sequence[int]
    if isinstance(bounds, range):
        allowed = bounds if bounds.step > 0 else bounds[::-1]
    elif isinstance(bounds, int):
        allowed = range(bounds, bounds + 1)
    elif isinstance(bounds, Set):
        allowed = tuple(sorted(map(operator.index, bounds)))
    elif len(bounds) != 2:
        raise ValueError(
            f"the bounds {bounds!r} of {name!r} are not (low, high): for a choice of extents, "
            "give a set, as in {64, 128}"
        )
    else:
        low, high = bounds
        allowed = range(low or 0, UNBOUNDED if high is None else operator.index(high) + 1)
    if not allowed or allowed[0] < 0:
        raise ValueError(f"the bounds {bounds!r} of {name!r} allow no extent, or a negative one")
    return allowed
