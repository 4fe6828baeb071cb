"""Conversions to and from pairs of 8-bit floats."""

from kernelvet.emulator.arithmetic.formats import F16, Format, clamped, decode, encode
from kernelvet.emulator.arithmetic.table import Form, instruction
from kernelvet.emulator.arithmetic.values import Int, Real, join

_PAIRS = "e4m3x2|e5m2x2"


class _WithoutInfinity(Format):
    """The top exponent holds finite numbers, and all ones is the only NaN."""

    @property
    def infinity(self) -> int:
        """The first bit pattern past the finite ones."""
        return self.nan


_E4M3, _E5M2 = _WithoutInfinity(8, 3), Format(8, 2)


def _narrow(form: Form, value: Real) -> Int:
    target = _E4M3 if form.types[0] == "e4m3x2" else _E5M2
    return clamped(form, target, encode(target, value)).unless(value.is_nan(), target.nan)


@instruction(f"cvt.rn.satfinite.relu?.{_PAIRS}.f32", "T T -> D", outlined=True)
def narrow_singles(form: Form, high: Int, low: Int) -> Int:
    return join(_narrow(form, low.as_real()), _narrow(form, high.as_real()))


@instruction(f"cvt.rn.satfinite.relu?.{_PAIRS}.f16x2", "T -> D", outlined=True)
def narrow_halves(form: Form, pair: Int) -> Int:
    return join(*(_narrow(form, decode(F16, half)) for half in pair.split(16)))


def _widen(form: Form, bits: Int) -> Int:
    if form.type == "e5m2x2":  # the upper byte of a half
        value = decode(F16, bits.to(16) << 8)
    else:
        moved = _E4M3.magnitude(bits).to(16) << 7 | (bits & _E4M3.sign).to(16) << 8
        moved = moved.unless(_E4M3.magnitude(bits).eq(_E4M3.nan), F16.nan)
        value = decode(F16, moved) * 2.0 ** (F16.bias - _E4M3.bias)
    return clamped(form, F16, encode(F16, value))


@instruction(f"cvt.rn.relu?.f16x2.{_PAIRS}", "T -> D", outlined=True)
def widen(form: Form, pair: Int) -> Int:
    return join(*(_widen(form, bits) for bits in pair.split(8)))
