"""LLVM values with Python operators, so that an instruction reads like its definition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from kernelvet.emulator import ir


@dataclass(frozen=True, eq=False)
class Value:
    """An LLVM value, and the builder to which its operators add instructions."""

    builder: ir.Builder
    ir: ir.Value

    @property
    def width(self) -> int:
        return self.ir.type.width

    def like(self, value: Any) -> Self:
        """A value of this type, from a Python number, an LLVM value or another `Value`."""
        if isinstance(value, Value):
            value = value.ir
        elif isinstance(value, int | float):
            value = ir.constant(self.ir.type, value)
        return type(self)(**{**vars(self), "ir": value})

    def apply(self, operation: str, other: Self | float) -> Self:
        return self.like(getattr(self.builder, operation)(self.ir, self.like(other).ir))

    def call(self, intrinsic: str, *others: Self | float) -> Self:
        """An LLVM intrinsic whose operands and result all have this type."""
        operands = [self.ir, *(self.like(other).ir for other in others)]
        name = f"llvm.{intrinsic}.{self.ir.type.intrinsic_name}"
        return self.like(call_external(self.builder, name, self.ir.type, *operands))

    def unless(self, condition: Int, other: Self | float) -> Self:
        """This value, or `other` where the condition holds."""
        return self.like(self.builder.select(condition.ir, self.like(other).ir, self.ir))

    def compare(self, relation: str, other: Self | float) -> Int:
        raise NotImplementedError

    def __lt__(self, other: Self | float) -> Int:
        return self.compare("<", other)

    def __le__(self, other: Self | float) -> Int:
        return self.compare("<=", other)

    def __gt__(self, other: Self | float) -> Int:
        return self.compare(">", other)

    def __ge__(self, other: Self | float) -> Int:
        return self.compare(">=", other)

    def eq(self, other: Self | float) -> Int:
        return self.compare("==", other)

    def ne(self, other: Self | float) -> Int:
        return self.compare("!=", other)


@dataclass(frozen=True, eq=False)
class Int(Value):
    """A bit pattern. A binary operator takes its signedness from the left operand."""

    signed: bool = False

    def to(self, width: int) -> Int:
        """Truncated, or extended by its own signedness."""
        extend = self.builder.sext if self.signed else self.builder.zext
        cast = self.builder.trunc if width < self.width else extend
        return self.like(cast(self.ir, ir.integer(width)))

    def with_sign(self, signed: bool) -> Int:
        return Int(self.builder, self.ir, signed)

    def field(self, start: int, width: int) -> Int:
        return (self >> start if start else self).to(width)

    def split(self, width: int) -> list[Int]:
        """Its fields of this width, lowest first."""
        return [self.field(start, width) for start in range(0, self.width, width)]

    def min(self, other: Int | int) -> Int:
        return self.unless(self > other, other)

    def max(self, other: Int | int) -> Int:
        return self.unless(self < other, other)

    def saturate(self, width: int, signed: bool) -> Int:
        """Clamped to the range of another integer type, and converted to it."""
        value = self
        if self.signed and (width < self.width or not signed):
            value = value.max(-(1 << width - 1) if signed else 0)
        if width - signed < self.width - self.signed:
            value = value.min((1 << width - signed) - 1)
        return value.to(width).with_sign(signed)

    def leading_zeros(self) -> Int:
        """The width, for zero."""
        zero_is_poison = ir.constant(ir.integer(1), 0)
        name, kind = f"llvm.ctlz.i{self.width}", self.ir.type
        return self.like(call_external(self.builder, name, kind, self.ir, zero_is_poison))

    def as_real(self) -> Real:
        """The same 32 or 64 bits, as a float."""
        return Real(self.builder, self.builder.bitcast(self.ir, _REAL_TYPES[self.width]))

    def to_real(self, width: int) -> Real:
        """The nearest float."""
        convert = self.builder.sitofp if self.signed else self.builder.uitofp
        return Real(self.builder, convert(self.ir, _REAL_TYPES[width]))

    def compare(self, relation: str, other: Int | float) -> Int:
        icmp = self.builder.icmp_signed if self.signed else self.builder.icmp_unsigned
        return Int(self.builder, icmp(relation, self.ir, self.like(other).ir))

    def __add__(self, other: Int | int) -> Int:
        return self.apply("add", other)

    def __sub__(self, other: Int | int) -> Int:
        return self.apply("sub", other)

    def __mul__(self, other: Int | int) -> Int:
        return self.apply("mul", other)

    def __and__(self, other: Int | int) -> Int:
        return self.apply("and_", other)

    def __or__(self, other: Int | int) -> Int:
        return self.apply("or_", other)

    def __xor__(self, other: Int | int) -> Int:
        return self.apply("xor", other)

    def __lshift__(self, other: Int | int) -> Int:
        return self.apply("shl", other)

    def __rshift__(self, other: Int | int) -> Int:
        return self.apply("ashr" if self.signed else "lshr", other)

    def __neg__(self) -> Int:
        return self.like(0) - self

    def __invert__(self) -> Int:
        return self.like(self.builder.not_(self.ir))


@dataclass(frozen=True, eq=False)
class Real(Value):
    """A host float or double. Comparisons are false on NaN."""

    def to(self, width: int) -> Real:
        cast = self.builder.fptrunc if width < self.width else self.builder.fpext
        return self.like(cast(self.ir, _REAL_TYPES[width]))

    def as_bits(self) -> Int:
        return Int(self.builder, self.builder.bitcast(self.ir, ir.integer(self.width)))

    def is_nan(self) -> Int:
        return self.compare_unordered("uno", self)

    def compare(self, relation: str, other: Real | float) -> Int:
        return Int(self.builder, self.builder.fcmp_ordered(relation, self.ir, self.like(other).ir))

    def compare_unordered(self, relation: str, other: Real) -> Int:
        return Int(self.builder, self.builder.fcmp_unordered(relation, self.ir, other.ir))

    def __add__(self, other: Real | float) -> Real:
        return self.apply("fadd", other)

    def __sub__(self, other: Real | float) -> Real:
        return self.apply("fsub", other)

    def __mul__(self, other: Real | float) -> Real:
        return self.apply("fmul", other)

    def __truediv__(self, other: Real | float) -> Real:
        return self.apply("fdiv", other)

    def __neg__(self) -> Real:
        return self.like(self.builder.fneg(self.ir))


_REAL_TYPES = {32: ir.FLOAT, 64: ir.DOUBLE}


def join(*fields: Int) -> Int:
    """The fields side by side, lowest first."""
    width = sum(field.width for field in fields)
    whole, start = fields[0].with_sign(False).to(width), fields[0].width
    for field in fields[1:]:
        whole |= field.with_sign(False).to(width) << start
        start += field.width
    return whole


def call_external(builder: ir.Builder, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    function = builder.module.functions.get(name)
    if function is None:
        function = ir.Function(builder.module, name, result, [each.type for each in operands])
    return builder.call(function, operands)


def call_outlined(name: str, width: int, body: Callable[..., Int], *operands: Value) -> Int:
    """Call `body` as a function that the module holds once, which keeps the JIT's work small."""
    module, name = operands[0].builder.module, f"ptx.{name}"
    if name not in module.functions:
        function = ir.Function(module, name, ir.integer(width), [x.ir.type for x in operands])
        function.linkage, function.attributes = "internal", "nounwind"
        inner = ir.Builder(function.append_basic_block())
        parameters = [
            type(operand)(**{**vars(operand), "builder": inner, "ir": parameter})
            for operand, parameter in zip(operands, function.args, strict=True)
        ]
        inner.ret(body(*parameters).ir)
    builder = operands[0].builder
    return Int(builder, builder.call(module.functions[name], [operand.ir for operand in operands]))
