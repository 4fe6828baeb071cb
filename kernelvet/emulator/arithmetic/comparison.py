"""Comparison and selection."""

from kernelvet.emulator.arithmetic.bitwise import BITS, combine
from kernelvet.emulator.arithmetic.formats import FORMATS, lane_form, read
from kernelvet.emulator.arithmetic.integer import INTEGERS, SIGNED
from kernelvet.emulator.arithmetic.table import Definition, Form, instruction, width_of
from kernelvet.emulator.arithmetic.values import Int, join

_ORDERED = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_UNORDERED = {f"{name}u": relation for name, relation in _ORDERED.items()} | {"nan": "uno"}
_RELATIONS = _ORDERED | _UNSIGNED | _UNORDERED | {"num": "ord"}

_FLOAT_TESTS = "|".join([*_ORDERED, *_UNORDERED, "num"])
_INTEGER_TESTS = {
    BITS: "eq|ne",
    SIGNED: "|".join(_ORDERED),
    "u16|u32|u64": "|".join(_ORDERED | _UNSIGNED),
}
_ANY_TYPE = f"{BITS}|{INTEGERS}|f32|f64"


def _declare(opcode: str, tests: str, rest: str, results: str, definition: Definition) -> None:
    """Enter a comparison both alone and combined with a predicate."""
    instruction(f"{opcode}.{tests}.{rest}", f"T T -> {results}")(definition)
    instruction(f"{opcode}.{tests}.and|or|xor.{rest}", f"T T pred -> {results}")(definition)


def _test(form: Form, a: Int, b: Int) -> Int:
    name = form.choice(*_RELATIONS)
    if form.type not in FORMATS:
        return a.compare(_RELATIONS[name], b)
    x, y = read(form, a), read(form, b)
    return (x.compare_unordered if name in _UNORDERED else x.compare)(_RELATIONS[name], y)


def _lane_tests(form: Form, a: Int, b: Int) -> list[Int]:
    if not form.type.endswith("x2"):
        return [_test(form, a, b)]
    return [_test(lane_form(form), x, y) for x, y in zip(a.split(16), b.split(16), strict=True)]


def _combined(form: Form, outcome: Int, other: Int | None) -> Int:
    return outcome if other is None else combine(form.choice("and", "or", "xor"), outcome, other)


def set_predicates(form: Form, a: Int, b: Int, other: Int | None = None) -> tuple[Int, ...]:
    outcomes = _lane_tests(form, a, b)
    if "f16" not in form.type:
        outcomes.append(~outcomes[0])
    return tuple(_combined(form, outcome, other) for outcome in outcomes)


def set_value(form: Form, a: Int, b: Int, other: Int | None = None) -> Int:
    outcomes = [_combined(form, outcome, other) for outcome in _lane_tests(form, a, b)]
    width = width_of(form.types[0]) // len(outcomes)
    kind = FORMATS.get(form.types[0].removesuffix("x2"))
    masks = [outcome.with_sign(True).to(width) for outcome in outcomes]
    return join(*(mask & kind.one if kind else mask for mask in masks))


for _types, _tests in _INTEGER_TESTS.items():
    _declare("setp", _tests, _types, "pred pred", set_predicates)
    _declare("set", _tests, f"u32|s32|f32.{_types}", "D", set_value)
for _types in ("ftz?.f32", "f64", "ftz?.f16x2", "bf16x2"):
    _declare("setp", _FLOAT_TESTS, _types, "pred pred", set_predicates)
for _types in ("ftz?.f16", "bf16"):
    _declare("setp", _FLOAT_TESTS, _types, "pred", set_predicates)
for _types, _tests in (_INTEGER_TESTS | {"u16|u32|u64": "|".join(_ORDERED)}).items():
    _declare("set", _tests, f"f16|bf16.{_types}", "D", set_value)
for _types in (
    "ftz?.u32|s32|f32|f16.f32",
    "u32|s32|f32|f16.f64",
    "ftz?.u16|s16|u32|s32|f16.f16",
    "ftz?.u32|s32|f16x2.f16x2",
    "bf16.f16|f32|f64",
    "u16|s16|u32|s32.bf16",
    "u32|s32|bf16x2.bf16x2",
):
    _declare("set", _FLOAT_TESTS, _types, "D", set_value)


@instruction(f"selp.{_ANY_TYPE}", "T T pred -> T")
def select(form: Form, a: Int, b: Int, condition: Int) -> Int:
    return b.unless(condition, a)


@instruction(f"slct.{_ANY_TYPE}.s32", "D D T -> D")
@instruction(f"slct.ftz?.{_ANY_TYPE}.f32", "D D T -> D")
def select_by_sign(form: Form, a: Int, b: Int, c: Int) -> Int:
    return b.unless(c >= 0 if c.signed else read(form, c) >= 0.0, a)


@instruction("testp.finite|infinite|number|notanumber|normal|subnormal.f32|f64", "T -> pred")
def classify(form: Form, a: Int) -> Int:
    kind = FORMATS[form.type]
    magnitude = kind.magnitude(a)
    subnormal = magnitude - 1 < kind.smallest_normal - 1
    if "normal" in form:  # which zero is, in PTX
        return (magnitude < kind.infinity) & ~subnormal
    if "subnormal" in form:
        return subnormal
    relations = {"finite": "<", "infinite": "==", "number": "<=", "notanumber": ">"}
    return magnitude.compare(relations[form.modifiers[0]], kind.infinity)
