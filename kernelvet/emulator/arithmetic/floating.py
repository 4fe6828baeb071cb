"""Floating-point arithmetic whose result is exactly defined."""

import operator
from collections.abc import Callable

from kernelvet.emulator.arithmetic.formats import (
    BFLOATS,
    F64,
    FORMATS,
    HALVES,
    ROUNDINGS,
    flushed,
    lanewise,
    read,
    rounded,
    rounding_of,
    write,
)
from kernelvet.emulator.arithmetic.table import Form, instruction
from kernelvet.emulator.arithmetic.values import Int, Real

_OUT_OF_BOUNDS = 0x7FF7  # the NaN with which a tensor copy can fill what lies outside its tensor

OPERATIONS: dict[str, Callable[..., Real]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a.call("fma", b, c),
    "mad": lambda a, b, c: a.call("fma", b, c),
    "rcp": lambda a: a.like(1.0) / a,
    "sqrt": lambda a: a.call("sqrt"),
}


@instruction("add|sub|mul.rn?.sat?.f32", "T T -> T")
@instruction("fma|mad.rn.sat?.f32", "T T T -> T")
@instruction("div.rn.f32", "T T -> T")
@instruction("rcp|sqrt.rn.f32", "T -> T")
def single(form: Form, *operands: Int) -> Int:
    return write(form, OPERATIONS[form.opcode](*(operand.as_real() for operand in operands)))


@instruction(f"add|sub|mul.{ROUNDINGS}?.f64", "T T -> T")
@instruction(f"fma|mad.{ROUNDINGS}.f64", "T T T -> T")
@instruction(f"div.{ROUNDINGS}.f64", "T T -> T")
@instruction(f"rcp|sqrt.{ROUNDINGS}.f64", "T -> T")
def double(form: Form, *operands: Int) -> Int:
    values = [operand.as_real() for operand in operands]
    result = rounded(rounding_of(form), form.opcode, OPERATIONS[form.opcode], *values)
    return double_result(result, *values)


def double_result(result: Real, *operands: Real) -> Int:
    """Hosts pass a NaN on as a GPU does, but differ in the NaN that they make."""
    made_nan = result.is_nan() & operands[0].compare("ord", operands[-1])
    for operand in operands[1:-1]:
        made_nan &= ~operand.is_nan()
    return result.as_bits().unless(made_nan, F64.nan)


@instruction("add|sub|mul.rz|rm|rp.sat?.f32", "T T -> T", outlined=True)
@instruction("fma|mad.rz|rm|rp.sat?.f32", "T T T -> T", outlined=True)
@instruction("div.rz|rm|rp.f32", "T T -> T", outlined=True)
@instruction("rcp|sqrt.rz|rm|rp.f32", "T -> T", outlined=True)
@instruction(f"add|sub|mul.{ROUNDINGS}?.ftz.sat?.f32", "T T -> T", outlined=True)
@instruction(f"fma|mad.{ROUNDINGS}.ftz.sat?.f32", "T T T -> T", outlined=True)
@instruction(f"div.{ROUNDINGS}.ftz.f32", "T T -> T", outlined=True)
@instruction(f"rcp|sqrt.{ROUNDINGS}.ftz.f32", "T -> T", outlined=True)
@instruction(f"add|sub|mul.rn?.ftz?.sat?.{HALVES}", "T T -> T", outlined=True)
@instruction(f"fma.rn.ftz?.sat|relu?.{HALVES}", "T T T -> T", outlined=True)
@instruction(f"add|sub|mul.rn?.{BFLOATS}", "T T -> T", outlined=True)
@instruction(f"fma.rn.relu?.{BFLOATS}", "T T T -> T", outlined=True)
@lanewise
def through_double(form: Form, *operands: Int) -> Int:
    # A double is close enough to a product, quotient or root that a second rounding is right.
    values = [read(form, operand).to(64) for operand in operands]
    if form.opcode in ("fma", "mad"):
        a, b = values[0] * values[1], values[2]
    elif form.opcode in ("add", "sub"):
        a, b = values[0], values[1] if form.opcode == "add" else -values[1]
    else:
        return write(form, OPERATIONS[form.opcode](*values))
    if "rm" in form:  # where terms that cancel give -0
        return write(form, -_add_rounding_to_odd(-a, -b))
    return write(form, _add_rounding_to_odd(a, b))


@instruction(f"fma.rn.oob.relu?.{HALVES}|{BFLOATS}", "T T T -> T", outlined=True)
@lanewise
def multiply_add_in_bounds(form: Form, a: Int, b: Int, c: Int) -> Int:
    result: Int = through_double(form, a, b, c)
    x, y = (FORMATS[form.type].magnitude(factor).eq(_OUT_OF_BOUNDS) for factor in (a, b))
    return result.unless(x | y, 0)


def _add_rounding_to_odd(a: Real, b: Real) -> Real:
    """A sum whose last bit is set if it is inexact, so that a second rounding is right."""
    total = a + b
    b_share = total - a
    error = (a - (total - b_share)) + (b - b_share)
    bits = total.as_bits()
    too_large = (bits ^ error.as_bits()) >> 63
    return bits.unless(error.ne(0.0), bits - too_large | 1).as_real()


@instruction(f"abs|neg.ftz?.f32|{HALVES}", "T -> T")
@instruction(f"abs|neg.f64|{BFLOATS}", "T -> T")
@lanewise
def change_sign(form: Form, a: Int) -> Int:
    kind, a = FORMATS[form.type], flushed(form, a)
    result = kind.magnitude(a) if form.opcode == "abs" else a ^ kind.sign
    return result.unless(kind.is_nan(a), a | F64.quiet_bit if kind == F64 else kind.nan)


@instruction("copysign.f32|f64", "T T -> T")
def copy_sign(form: Form, sign: Int, magnitude: Int) -> Int:
    kind = FORMATS[form.type]
    return sign & kind.sign | kind.magnitude(magnitude)


@instruction("min|max.ftz?.NaN?.f32", "T T -> T")
@instruction("min|max.f64", "T T -> T")
@instruction(f"min|max.ftz?.NaN?.{HALVES}", "T T -> T", outlined=True)
@instruction(f"min|max.NaN?.{BFLOATS}", "T T -> T", outlined=True)
@instruction(f"min|max.ftz?.NaN?.xorsign.abs.f32|{HALVES}", "T T -> T", outlined=True)
@instruction(f"min|max.NaN?.xorsign.abs.{BFLOATS}", "T T -> T", outlined=True)
@lanewise
def extreme(form: Form, a: Int, b: Int) -> Int:
    kind, a, b = FORMATS[form.type], flushed(form, a), flushed(form, b)
    if "xorsign" in form:
        sign, a, b = (a ^ b) & kind.sign, kind.magnitude(a), kind.magnitude(b)
    x, y = read(form, a), read(form, b)
    # Equal values differ at most as zeros do, and -0 is the lesser.
    b_wins, tie = (y < x, a | b) if form.opcode == "min" else (y > x, a & b)
    result = a.unless(b_wins | x.is_nan(), b).unless(x.eq(y), tie)
    if "xorsign" in form:
        result |= sign
    gives_nan = x.compare_unordered("uno", y) if "NaN" in form else x.is_nan() & y.is_nan()
    return result.unless(gives_nan, b | F64.quiet_bit if kind == F64 else kind.nan)
