"""The `cvt` instruction."""

import operator

from kernelvet.emulator import ir
from kernelvet.emulator.arithmetic.formats import (
    F32,
    F64,
    FORMATS,
    ROUNDINGS,
    Format,
    clamped,
    decode,
    encode,
    lane_form,
    rounded,
    rounding_of,
    write,
)
from kernelvet.emulator.arithmetic.table import Form, instruction, width_of
from kernelvet.emulator.arithmetic.values import Int, Real, call_external, join

_INTEGERS = "s8|s16|s32|s64|u8|u16|u32|u64"
_TO_INTEGRAL = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_INTEGRAL = "|".join(_TO_INTEGRAL)
_TF32 = Format(19, 10)


def _read(form: Form, bits: Int) -> Real:
    """In a conversion, `.ftz` acts on f32 alone."""
    source = FORMATS[form.type]
    value = decode(source, F32.flush(bits) if "ftz" in form and source == F32 else bits)
    rounding = next((name for name in _TO_INTEGRAL if name in form), None)
    return value.call(_TO_INTEGRAL[rounding]) if rounding else value


@instruction(f"cvt.{_INTEGERS}.{_INTEGERS}", "T -> D")
def integer_to_integer(form: Form, a: Int) -> Int:
    width, signed = width_of(form.types[0]), form.types[0].startswith("s")
    return a.saturate(width, signed) if "sat" in form else a.to(width)


def _can_overflow(target: str, source: str) -> bool:
    if target[0] == source[0]:
        return width_of(target) < width_of(source)
    return source[0] == "s" or width_of(target) <= width_of(source)


for _target in _INTEGERS.split("|"):
    _sources = "|".join(name for name in _INTEGERS.split("|") if _can_overflow(_target, name))
    instruction(f"cvt.sat.{_target}.{_sources}", "T -> D")(integer_to_integer)


@instruction(f"cvt.{_INTEGRAL}.ftz?.sat?.{_INTEGERS}.f32", "T -> D")
@instruction(f"cvt.{_INTEGRAL}.sat?.{_INTEGERS}.f16|f64", "T -> D")
@instruction(f"cvt.{_INTEGRAL}.{_INTEGERS}.bf16", "T -> D")
def float_to_integer(form: Form, a: Int) -> Int:
    value, width = _read(form, a), width_of(form.types[0])
    name = f"llvm.fpto{form.types[0][0]}i.sat.i{width}.f{value.width}"
    result = Int(a.builder, call_external(a.builder, name, ir.integer(width), value.ir))
    # Otherwise NaN gives zero, as in LLVM.
    return result.unless(value.is_nan(), 1 << width - 1) if 64 in (width, a.width) else result


@instruction(f"cvt.{ROUNDINGS}.ftz?.sat?.f32.{_INTEGERS}", "T -> D")
@instruction(f"cvt.{ROUNDINGS}.sat?.f16|f64.{_INTEGERS}", "T -> D")
@instruction(f"cvt.{ROUNDINGS}.bf16.{_INTEGERS}", "T -> D")
def integer_to_float(form: Form, a: Int) -> Int:
    target, rounding = FORMATS[form.types[0]], rounding_of(form)
    if rounding == "rn" and target.width >= 32:
        return clamped(form, target, a.to_real(target.width).as_bits())
    if a.width < 64:
        return write(form, a.to_real(64))
    if target == F64:
        high, low = (a >> 32).to_real(64) * 2.0**32, (a & 0xFFFFFFFF).to_real(64)
        return write(form, rounded(rounding, "add", operator.add, high, low))
    # Fold the bits that a double would lose into one, so that only the last step rounds.
    folded = (a | (a & 0x7FF) + 0x7FF) & ~0x7FF
    return write(form, a.unless(a.to_real(64).call("fabs") >= 2.0**53, folded).to_real(64))


@instruction("cvt.ftz?.sat?.f32.f16", "T -> D")
@instruction("cvt.sat?.f64.f16|f32", "T -> D")
@instruction(f"cvt.{_INTEGRAL}?.ftz?.sat?.f32.f32", "T -> D")
@instruction(f"cvt.{_INTEGRAL}?.sat?.f16.f16", "T -> D")
@instruction(f"cvt.{_INTEGRAL}?.sat?.f64.f64", "T -> D")
@instruction(f"cvt.{_INTEGRAL}?.bf16.bf16", "T -> D")
@instruction(f"cvt.{ROUNDINGS}?.bf16.f16", "T -> D")
@instruction(f"cvt.{ROUNDINGS}?.f16.bf16", "T -> D")
@instruction("cvt.f64.bf16", "T -> D")
@instruction("cvt.ftz.f32.bf16", "T -> D")
def float_to_float(form: Form, a: Int) -> Int:
    is_move = not form.modifiers and form.types[0] == form.type and a.width > 16
    return a if is_move else write(form, _read(form, a))


@instruction("cvt.f32.bf16", "T -> D")
def widen_bfloat(form: Form, a: Int) -> Int:
    return _read(form, a).as_bits()


@instruction("cvt.ftz.sat?.f64.f32", "T -> D")
def widen_flushed_single(form: Form, a: Int) -> Int:
    return clamped(form, F64, encode(F64, encode(F32, _read(form, a)).as_real()))


@instruction(f"cvt.{ROUNDINGS}.ftz?.sat?.f32.f64", "T -> D", outlined=True)
@instruction(f"cvt.{ROUNDINGS}.sat?.f16.f64", "T -> D", outlined=True)
@instruction(f"cvt.{ROUNDINGS}.bf16.f64", "T -> D", outlined=True)
def narrow_double(form: Form, a: Int) -> Int:
    target, value = FORMATS[form.types[0]], a.as_real()
    result = write(form, value)
    if "sat" in form:
        return result
    sign = a.field(64 - target.width, target.width) & target.sign
    payload = a.field(F64.fraction_bits - target.fraction_bits, target.width) & target.quiet_bit - 1
    return result.unless(value.is_nan(), sign | payload | target.infinity + target.quiet_bit)


@instruction(f"cvt.{ROUNDINGS}.ftz?.sat?.f16.f32", "T -> D")
@instruction("cvt.rn|rz.relu?.satfinite?.bf16.f32", "T -> D")
@instruction("cvt.rm|rp.bf16.f32", "T -> D")
@instruction("cvt.rn|rz.relu.satfinite?.f16.f32", "T -> D")
@instruction("cvt.rn|rz.satfinite.f16.f32", "T -> D")
def narrow_single(form: Form, a: Int) -> Int:
    # A GPU ignores `.ftz` here.
    target = FORMATS[form.types[0]]
    return clamped(form, target, encode(target, a.as_real(), rounding_of(form)))


@instruction(f"cvt.{ROUNDINGS}.ftz.bf16.f32", "T -> D")
def narrow_flushed_single(form: Form, a: Int) -> Int:
    return encode(FORMATS[form.types[0]], _read(form, a), rounding_of(form))


@instruction("cvt.rn|rz.relu?.satfinite?.f16x2|bf16x2.f32", "T T -> D")
def floats_to_pair(form: Form, high: Int, low: Int) -> Int:
    return join(narrow_single(lane_form(form), low), narrow_single(lane_form(form), high))


@instruction("cvt.rna.satfinite?.tf32.f32", "T -> D")
def float_to_tf32(form: Form, a: Int) -> Int:
    step = 1 << 13
    result = (a + step // 2).unless(F32.magnitude(a) >= F32.infinity, a) & -step
    if "satfinite" in form:
        result = result.unless(F32.magnitude(result) >= F32.infinity, result - step)
    return result


@instruction("cvt.rn|rz.relu?.tf32.f32", "T -> D")
def round_to_tf32(form: Form, a: Int) -> Int:
    bits = clamped(form, _TF32, encode(_TF32, a.as_real(), rounding_of(form)))
    return bits.to(32) << 32 - _TF32.width


@instruction("cvt.pack.sat.u16|s16.s32", "T T -> b32")
@instruction("cvt.pack.sat.u2|s2|u4|s4|u8|s8.s32.b32", "s32 s32 b32 -> b32")
def pack(form: Form, high: Int, low: Int, *rest: Int) -> Int:
    width, signed = width_of(form.types[0]), form.types[0].startswith("s")
    fields = [value.saturate(width, signed) for value in (low, high)]
    return join(*fields, *(value.to(32 - 2 * width) for value in rest))
