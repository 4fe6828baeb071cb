"""Short names for the little of LLVM IR that translation uses."""

import functools
from typing import Any

from kernelvet.emulator import ir

Value = Any
Builder = Any

integer_type = ir.integer
BYTE, WORD, POINTER = integer_type(8), integer_type(64), ir.POINTER


@functools.lru_cache(4096)
def constant(value: int, bits: int = 64) -> Value:
    return ir.constant(integer_type(bits), int(value) % (1 << bits))


def resize(builder: Builder, value: Value, bits: int, signed: bool = False) -> Value:
    if value.type.width == bits:
        return value
    if value.type.width > bits:
        return builder.trunc(value, integer_type(bits))
    return (builder.sext if signed else builder.zext)(value, integer_type(bits))


def offset_by(builder: Builder, pointer: Value, offset: int) -> Value:
    return builder.gep(pointer, [constant(offset)], source_etype=BYTE) if offset else pointer


def load(builder: Builder, pointer: Value, offset: int = 0, bits: int = 64) -> Value:
    return builder.load(offset_by(builder, pointer, offset), typ=integer_type(bits), align=1)


def load_pointer(builder: Builder, pointer: Value, offset: int) -> Value:
    return builder.load(offset_by(builder, pointer, offset), typ=POINTER)


def store(builder: Builder, value: Value, pointer: Value, offset: int = 0) -> None:
    builder.store(value, offset_by(builder, pointer, offset), align=1)


def pack(builder: Builder, parts: list[Value], bits: int) -> Value:
    """The parts side by side, the first lowest."""
    whole, position = resize(builder, parts[0], bits), parts[0].type.width
    for part in parts[1:]:
        whole = builder.or_(
            whole, builder.shl(resize(builder, part, bits), constant(position, bits))
        )
        position += part.type.width
    return whole


def unpack(builder: Builder, whole: Value, count: int) -> list[Value]:
    bits = whole.type.width
    shifted = [builder.lshr(whole, constant(i * bits // count, bits)) for i in range(1, count)]
    return [resize(builder, part, bits // count) for part in (whole, *shifted)]


def function(module: Any, name: str, arity: int) -> Any:
    """Every function here takes and returns 64-bit words."""
    return module.functions.get(name) or ir.Function(module, name, WORD, [WORD] * arity)


def call(builder: Builder, name: str, *arguments: Value | int) -> Value:
    def as_word(argument: Value | int) -> Value:
        if isinstance(argument, int):
            return constant(argument)
        if argument.type is POINTER:
            return builder.ptrtoint(argument, WORD)
        return resize(builder, argument, 64)

    words = [as_word(argument) for argument in arguments]
    return builder.call(function(builder.module, name, len(words)), words)
