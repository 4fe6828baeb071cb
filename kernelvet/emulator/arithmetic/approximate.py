"""Approximate instructions. The host computes them more closely than a GPU does."""

from collections.abc import Callable

from kernelvet.emulator.arithmetic.floating import OPERATIONS, double_result
from kernelvet.emulator.arithmetic.formats import BFLOATS, F64, HALVES, lanewise, read, write
from kernelvet.emulator.arithmetic.table import Form, instruction
from kernelvet.emulator.arithmetic.values import Int, Real

_FUNCTIONS: dict[str, Callable[..., Real]] = {
    **OPERATIONS,
    "rsqrt": lambda a: a.like(1.0) / a.call("sqrt"),
    "sin": lambda a: a.call("sin"),
    "cos": lambda a: a.call("cos"),
    "tanh": lambda a: a.call("tanh"),
    "lg2": lambda a: a.call("log2"),
    "ex2": lambda a: a.call("exp2"),
}


@instruction("rcp|sqrt|rsqrt|sin|cos|lg2|ex2.approx.ftz?.f32", "T -> T")
@instruction("tanh.approx.f32", "T -> T")
@instruction("div.full.ftz?.f32", "T T -> T")
@instruction(f"tanh|ex2.approx.{HALVES}", "T -> T", outlined=True)
@instruction(f"tanh.approx.{BFLOATS}", "T -> T", outlined=True)
@instruction(f"ex2.approx.ftz.{BFLOATS}", "T -> T", outlined=True)
@lanewise
def function(form: Form, *operands: Int) -> Int:
    return write(form, _FUNCTIONS[form.opcode](*(read(form, operand) for operand in operands)))


@instruction("div.approx.ftz?.f32", "T T -> T")
def divide(form: Form, a: Int, b: Int) -> Int:
    # A GPU multiplies by a reciprocal, and flushes a subnormal one to zero.
    x, y = read(form, a), read(form, b)
    return write(
        form, (x / y).unless(y.call("fabs") > 2.0**126, x * y.like(0.0).call("copysign", y))
    )


@instruction("rsqrt.approx.f64", "T -> T")
def double(form: Form, a: Int) -> Int:
    return double_result(_FUNCTIONS[form.opcode](a.as_real()), a.as_real())


@instruction("rcp|rsqrt.approx.ftz.f64", "T -> T")
def upper_word(form: Form, a: Int) -> Int:
    upper = 0xFFFFFFFF << 32
    result = _FUNCTIONS[form.opcode](read(form, a & upper))
    return F64.flush(result.as_bits()).unless(result.is_nan(), F64.sign - 1) & upper
