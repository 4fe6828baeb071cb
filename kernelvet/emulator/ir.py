"""Writing LLVM IR as text, under the names that `llvmlite.ir` uses.

That package keeps a graph of objects, and building and printing it took longer than LLVM takes to
compile the result. Nothing is checked here: LLVM's parser and verifier do that.
"""

import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class Type(str):
    """A type's spelling, with its width in bits if it is a number."""

    width = 0
    intrinsic_name = ""  # its suffix in the name of an intrinsic


@functools.cache
def _type(text: str, width: int = 0, letter: str = "i") -> Type:
    made = Type(text)
    made.width, made.intrinsic_name = width, f"{letter}{width}"
    return made


@functools.cache
def integer(width: int) -> Type:
    return _type(f"i{width}", width)


def array(element: Type, count: int) -> Type:
    return Type(f"[{count} x {element}]")


VOID, POINTER = _type("void"), _type("ptr")
FLOAT, DOUBLE = _type("float", 32, "f"), _type("double", 64, "f")


class Value:
    """An operand. It prints with its type."""

    __slots__ = ("name", "type")

    def __init__(self, kind: Type, name: str) -> None:
        self.type, self.name = kind, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def constant(kind: Type, number: float) -> Value:
    if kind is FLOAT:  # spelt as the double that it equals
        (number,) = struct.unpack("f", struct.pack("f", number))
    is_real = kind is FLOAT or kind is DOUBLE
    return Value(kind, f"0x{struct.pack('>d', number).hex()}" if is_real else str(int(number)))


@dataclass(eq=False)
class Block:
    """A basic block."""

    function: "Function"
    name: str
    instructions: list[str]
    is_terminated: bool = False


class Function(Value):
    """A declaration, or with blocks a definition. As a value, its address."""

    def __init__(
        self, module: "Module", name: str, result: Type, parameters: Sequence[Type]
    ) -> None:
        super().__init__(POINTER, f'@"{name}"')
        self.module, self.result = module, result
        self.args = [Value(kind, f"%a{n}") for n, kind in enumerate(parameters)]
        self.blocks: list[Block] = []
        self.linkage = self.attributes = ""
        self.value_count = 0
        module.functions[name] = self

    def append_basic_block(self) -> Block:
        self.blocks.append(Block(self, f"b{len(self.blocks)}", []))
        return self.blocks[-1]

    def lines(self) -> Iterator[str]:
        header = f"{self.result} {self.name}({', '.join(map(str, self.args))}) {self.attributes}"
        if not self.blocks:
            yield f"declare {header}"
            return
        yield f"define {self.linkage} {header} {{"
        for block in self.blocks:
            yield f"{block.name}:"
            yield from block.instructions
        yield "}"


class Module:
    """Functions by name, and constant data."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self._data: dict[bytes, str] = {}

    def data(self, content: bytes) -> Value:
        """The address of these bytes, which is the same whenever they are."""
        return Value(POINTER, self._data.setdefault(content, f"@data.{len(self._data)}"))

    def __str__(self) -> str:
        lines = [line for function in self.functions.values() for line in function.lines()]
        for content, name in self._data.items():
            escaped = "\\" + content.hex("\\")
            lines.append(f'{name} = internal constant [{len(content)} x i8] c"{escaped}", align 8')
        return "\n".join([*lines, '!0 = !{!"branch_weights", i32 1, i32 99}\n'])


def _binary(opcode: str) -> Callable[["Builder", Value, Value], Value]:
    return lambda builder, a, b: builder.emit(a.type, f"{opcode} {a.type} {a.name}, {b.name}")


def _cast(opcode: str) -> Callable[["Builder", Value, Type], Value]:
    def cast(builder: "Builder", value: Value, to: Type) -> Value:
        if value.type is to:
            return value
        return builder.emit(to, f"{opcode} {value.type} {value.name} to {to}")

    return cast


class Builder:
    """Adds instructions to the end of a block."""

    def __init__(self, block: Block) -> None:
        self.block, self.function, self.module = block, block.function, block.function.module

    def position_at_end(self, block: Block) -> None:
        self.block = block

    def emit(self, kind: Type, text: str) -> Value:
        """Any instruction that has a result."""
        self.function.value_count += 1
        name = f"%v{self.function.value_count}"
        self.block.instructions.append(f"{name} = {text}")
        return Value(kind, name)

    add, sub, mul = _binary("add"), _binary("sub"), _binary("mul")
    udiv, sdiv, urem, srem = _binary("udiv"), _binary("sdiv"), _binary("urem"), _binary("srem")
    and_, or_, xor = _binary("and"), _binary("or"), _binary("xor")
    shl, lshr, ashr = _binary("shl"), _binary("lshr"), _binary("ashr")
    fadd, fsub, fmul, fdiv = _binary("fadd"), _binary("fsub"), _binary("fmul"), _binary("fdiv")
    trunc, zext, sext, bitcast = _cast("trunc"), _cast("zext"), _cast("sext"), _cast("bitcast")
    fptrunc, fpext = _cast("fptrunc"), _cast("fpext")
    sitofp, uitofp = _cast("sitofp"), _cast("uitofp")
    inttoptr, ptrtoint = _cast("inttoptr"), _cast("ptrtoint")

    def not_(self, value: Value) -> Value:
        return self.emit(value.type, f"xor {value}, -1")

    def fneg(self, value: Value) -> Value:
        return self.emit(value.type, f"fneg {value}")

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.emit(a.type, f"select {condition}, {a}, {b}")

    def _compare(self, opcode: str, letter: str, relation: str, a: Value, b: Value) -> Value:
        if relation in _RELATIONS:
            is_plain = opcode == "icmp" and relation in ("==", "!=")
            relation = ("" if is_plain else letter) + _RELATIONS[relation]
        return self.emit(integer(1), f"{opcode} {relation} {a}, {b.name}")

    icmp_signed = functools.partialmethod(_compare, "icmp", "s")
    icmp_unsigned = functools.partialmethod(_compare, "icmp", "u")
    fcmp_ordered = functools.partialmethod(_compare, "fcmp", "o")
    fcmp_unordered = functools.partialmethod(_compare, "fcmp", "u")

    def alloca(self, kind: Type) -> Value:
        return self.emit(POINTER, f"alloca {kind}")

    def gep(self, pointer: Value, indices: Sequence[Value], source_etype: Type) -> Value:
        steps = ", ".join(map(str, indices))
        return self.emit(POINTER, f"getelementptr {source_etype}, ptr {pointer.name}, {steps}")

    def load(self, pointer: Value, typ: Type, align: int = 0) -> Value:
        return self.emit(
            typ, f"load {typ}, ptr {pointer.name}{f', align {align}' if align else ''}"
        )

    def store(self, value: Value, pointer: Value, align: int = 0) -> None:
        text = f"store {value.type} {value.name}, ptr {pointer.name}"
        self.block.instructions.append(f"{text}, align {align}" if align else text)

    def call(self, callee: Value, arguments: Sequence[Value], result: Type = VOID) -> Value:
        """`result` is for a callee that is no Function: a pointer, or inline assembly."""
        result = callee.result if isinstance(callee, Function) else result
        text = f"call {result} {callee.name}({', '.join(map(str, arguments))})"
        if result is not VOID:
            return self.emit(result, text)
        self.block.instructions.append(text)
        return Value(VOID, "")

    def _terminate(self, text: str) -> None:
        self.block.instructions.append(text)
        self.block.is_terminated = True

    def ret(self, value: Value) -> None:
        self._terminate(f"ret {value}")

    def branch(self, target: Block) -> None:
        self._terminate(f"br label %{target.name}")

    def cbranch(self, condition: Value, taken: Block, other: Block, likely: bool = True) -> None:
        weights = "" if likely else ", !prof !0"
        self._terminate(f"br {condition}, label %{taken.name}, label %{other.name}{weights}")

    def switch(self, value: Value, default: Block, cases: Sequence[tuple[Value, Block]]) -> None:
        listed = " ".join(f"{case}, label %{block.name}" for case, block in cases)
        self._terminate(f"switch {value}, label %{default.name} [{listed}]")

    @contextmanager
    def if_then(self, condition: Value, likely: bool = True) -> Iterator[None]:
        inside, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.cbranch(condition, inside, after, likely)
        self.block = inside
        yield
        if not self.block.is_terminated:
            self.branch(after)
        self.block = after
