"""How far a right result may lie from the reference's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kernelvet.model.dtypes import as_dtype, float_info, is_inexact

_TF32_EPSILON = 2.0**-10


@dataclass(frozen=True)
class Close:
    """The default comparison, with its options."""

    rtol: float = 0.0
    atol: float = 0.0
    step_epsilon: float = 0.0  # of the type that intermediate values are rounded to
    follows_tf32: bool = False  # allows tf32's rounding in a call whose kernels have it
    quantises: bool = False  # an integer near a threshold may be one level off
    integers: Callable[..., Any] | None = None  # a compare function for results that are not floats


def close(*, rtol: float = 0.0, atol: float = 0.0, precision: Any = None) -> Close:
    """`compare="close"` with more room, for a kernel that approximates on purpose.

    `rtol` and `atol` add to the default bound. `precision` ("float16", "bfloat16", "tf32" or
    "float32") is a type that operands or intermediate values are rounded to along the way.
    """
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"rtol={rtol} and atol={atol} must not be negative or NaN")
    if precision is None:
        return Close(rtol, atol)
    if precision == "tf32":
        return Close(rtol, atol, _TF32_EPSILON)
    if not is_inexact(dtype := as_dtype(precision)):
        raise ValueError(f"precision={precision!r} is not a float type")
    return Close(rtol, atol, float(float_info(dtype).eps))
