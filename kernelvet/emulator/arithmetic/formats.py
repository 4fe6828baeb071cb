"""Floating-point formats: decoding, and rounding as a GPU does it.

Sixteen-bit formats are handled with integer operations, because LLVM's own `half` and `bfloat`
need run-time routines that not every host has.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps

from kernelvet.emulator import ir
from kernelvet.emulator.arithmetic.table import Definition, Form
from kernelvet.emulator.arithmetic.values import Int, Real, call_external, call_outlined, join

ROUNDINGS = "rn|rz|rm|rp"
HALVES = "f16|f16x2"
BFLOATS = "bf16|bf16x2"

# The arguments of `llvm.set.rounding`.
_HOST_ROUNDINGS = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}


@dataclass(frozen=True)
class Format:
    """A binary floating-point format. Its properties are bit patterns, but for the bias."""

    width: int
    fraction_bits: int

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @property
    def smallest_normal(self) -> int:
        return 1 << self.fraction_bits

    @property
    def infinity(self) -> int:
        return self.sign - self.smallest_normal

    @property
    def nan(self) -> int:
        """The NaN that a GPU makes."""
        return 0xFFF8 << 48 if self.width == 64 else self.sign - 1

    @property
    def bias(self) -> int:
        return self.infinity >> self.fraction_bits + 1

    @property
    def one(self) -> int:
        return self.bias << self.fraction_bits

    @property
    def quiet_bit(self) -> int:
        return self.smallest_normal >> 1

    def magnitude(self, bits: Int) -> Int:
        return bits & self.sign - 1

    def is_nan(self, bits: Int) -> Int:
        return self.magnitude(bits) > self.infinity

    def flush(self, bits: Int) -> Int:
        return bits.unless((bits & self.infinity).eq(0), bits & self.sign)


F16, BF16, F32, F64 = Format(16, 10), Format(16, 7), Format(32, 23), Format(64, 52)
FORMATS = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}


def rounding_of(form: Form) -> str:
    return form.choice(*ROUNDINGS.split("|"))


def flushed(form: Form, bits: Int) -> Int:
    """An operand of the form's type, after `.ftz`."""
    return FORMATS[form.type].flush(bits) if "ftz" in form else bits


def read(form: Form, bits: Int) -> Real:
    """The value of a source of the form's type."""
    return decode(FORMATS[form.type], flushed(form, bits))


def write(form: Form, value: Real) -> Int:
    """A result of the form's first type, after all its modifiers."""
    target, rounding = FORMATS[form.types[0]], rounding_of(form)
    bits = encode(target, value, rounding)
    if "ftz" in form and value.width == target.width:
        bits = target.flush(bits)
    elif "ftz" in form:
        # A GPU flushes what is tiny when rounded to full precision, as twice the value would be.
        doubled = encode(target, value + value, rounding)
        bits = bits.unless(
            target.magnitude(doubled) < 2 * target.smallest_normal, bits & target.sign
        )
    return clamped(form, target, bits)


def clamped(form: Form, target: Format, bits: Int) -> Int:
    """A result after `.sat`, `.relu` and `.satfinite`."""
    if "sat" in form:
        return bits.min(target.one).unless(bits > target.infinity, 0)
    if "relu" in form:
        bits = bits.unless(bits >= target.sign, 0)
    if "satfinite" in form:
        bits = bits.unless(target.magnitude(bits).eq(target.infinity), bits - 1)
    return bits


def decode(source: Format, bits: Int) -> Real:
    """The exact value: a double for f64, or else a float."""
    if source == BF16:
        return (bits.to(32) << 16).as_real()
    if source == F16:
        return call_outlined("widen.f16", 32, _widen_half, bits).as_real()
    return bits.as_real()


def _widen_half(bits: Int) -> Int:
    bits = bits.to(32)
    magnitude = F16.magnitude(bits)
    moved = magnitude << F32.fraction_bits - F16.fraction_bits
    wide = moved + (F32.bias - F16.bias << F32.fraction_bits)
    subnormal = magnitude.with_sign(True).to_real(32) * 2.0**-24
    wide = wide.unless(magnitude < F16.smallest_normal, subnormal.as_bits())
    return wide.unless(magnitude >= F16.infinity, moved | F32.infinity) | (bits & F16.sign) << 16


def encode(target: Format, value: Real, rounding: str = "rn") -> Int:
    """Round to a format. Only f64 keeps the payload of a NaN."""
    if target == F64:
        return value.to(64).as_bits()
    if target == F32 and (rounding == "rn" or value.width == 32):
        return value.to(32).as_bits().unless(value.is_nan(), F32.nan)
    name = f"narrow.{rounding}.{target.width}.{target.fraction_bits}.f{value.width}"
    return call_outlined(name, target.width, lambda x: _narrow(target, x, rounding), value)


def _narrow(target: Format, value: Real, rounding: str) -> Int:
    source, bits = FORMATS[f"f{value.width}"], value.as_bits()
    magnitude, negative = source.magnitude(bits), bits >= source.sign
    exponent = (magnitude >> source.fraction_bits).max(1)
    significand = magnitude - (exponent - 1 << source.fraction_bits)
    # Below the target's least exponent, more bits are dropped.
    least = source.bias - target.bias + 1
    kept_exponent = exponent.max(least)
    dropped = kept_exponent - exponent + (source.fraction_bits - target.fraction_bits)
    dropped = dropped.min(source.width - 1)
    almost_one = (bits.like(1) << dropped) - 1
    if rounding == "rn":
        increment = (almost_one >> 1) + (significand >> dropped & 1)
        limit = bits.like(target.infinity)
    else:
        inwards = {"rz": negative.like(1), "rp": negative, "rm": ~negative}[rounding]
        increment = almost_one.unless(inwards, 0)
        stays_finite = inwards & (magnitude < source.infinity)
        limit = bits.like(target.infinity).unless(stays_finite, target.infinity - 1)
    rounded = (kept_exponent - least << target.fraction_bits) + (significand + increment >> dropped)
    result = rounded.min(limit) | bits >> source.width - target.width & target.sign
    return result.to(target.width).unless(value.is_nan(), target.nan)


def rounded(rounding: str, name: str, operation: Callable[..., Real], *operands: Real) -> Real:
    """One host operation, called `name`, under a rounding mode."""
    if rounding == "rn":
        return operation(*operands)

    def switch_mode(*values: Real) -> Int:
        builder = values[0].builder

        def set_mode(mode: str) -> None:
            argument = ir.constant(ir.integer(32), _HOST_ROUNDINGS[mode])
            call_external(builder, "llvm.set.rounding", ir.VOID, argument)

        set_mode(rounding)
        result = _pinned(operation(*map(_pinned, values)))
        set_mode("rn")
        return result.as_bits()

    width = operands[0].width
    return call_outlined(
        f"host.{name}.{rounding}.f{width}", width, switch_mode, *operands
    ).as_real()


def _pinned(value: Real) -> Real:
    """The value through an empty `asm`, so that LLVM can neither fold nor move its arithmetic."""
    bits = value.as_bits()
    nothing = ir.Value(ir.POINTER, 'asm sideeffect "", "=r,0,~{memory}"')
    copy = value.builder.call(nothing, [bits.ir], bits.ir.type)
    return bits.like(copy).as_real()


def lane_form(form: Form) -> Form:
    """The form for one half of a pair."""
    return replace(form, types=tuple(name.removesuffix("x2") for name in form.types))


def lanewise(definition: Definition) -> Definition:
    """Extend a definition to pairs of 16 bits, such as `f16x2`."""

    @wraps(definition)
    def on_each_lane(form: Form, *operands: Int) -> object:
        if not form.type.endswith("x2"):
            return definition(form, *operands)
        lanes = zip(*(operand.split(16) for operand in operands), strict=True)
        return join(*(definition(lane_form(form), *lane) for lane in lanes))

    return on_each_lane
