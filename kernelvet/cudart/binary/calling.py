"""Calling a native function by the System V convention for x86-64, through call.cpp."""

import ctypes
import functools
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kernelvet.cudart.binary import elf, tools
from kernelvet.cudart.binary.types import CppType, Signature
from kernelvet.model.errors import CannotCheck

_INTEGER_REGISTERS, _REAL_REGISTERS = 6, 8
_STACK_BYTES, _MESSAGE_BYTES = 4096 * 8, 1024
_FRAME = struct.Struct(
    f"Q{8 * _INTEGER_REGISTERS}s{8 * _REAL_REGISTERS}s{_STACK_BYTES}s8s8s{_MESSAGE_BYTES}s"
)
_RESULT = _FRAME.size - _MESSAGE_BYTES - 16
_HALVES = ("__half", "__nv_bfloat16")  # structs that hold an integer


@functools.cache
def _bridge() -> Any:
    source = Path(__file__).with_name("call.cpp")
    function = elf.load(tools.shared_library({source.name: source.read_text()})).kernelvet_call
    function.restype = ctypes.c_bool
    return function


def _is_real(type_: CppType) -> bool:
    return type_.kind == "f" and type_.name not in _HALVES


def _scalars(type_: CppType, offset: int = 0) -> Iterator[tuple[int, CppType]]:
    if type_.kind == "[":
        for start in range(0, type_.size, type_.target().size or 1):
            yield from _scalars(type_.target(), offset + start)
    elif type_.kind == "V":
        for field in type_.fields:
            yield from _scalars(field.type, offset + field.offset)
    else:
        yield offset, type_


@functools.cache
def _registers(type_: CppType) -> list[bool] | None:
    """For each eight bytes, whether they go in a floating-point register. None for the stack."""
    scalars = list(_scalars(type_)) if type_.size <= 16 else None
    if scalars is None or any(offset % scalar.size for offset, scalar in scalars):
        return None
    words = [[s for offset, s in scalars if offset // 8 == n] for n in range(-(-type_.size // 8))]
    return [all(map(_is_real, word)) for word in words if word]


def call(address: int, signature: Signature, arguments: Sequence[bytes]) -> Any:
    """A C++ exception is raised as RuntimeError."""
    result = signature.result
    if result.kind in "V[E" and result.size:
        raise CannotCheck(f"a function that returns {result.name} cannot be called from Python")
    integers: list[bytes] = []
    reals: list[bytes] = []
    stack, copies = b"", []
    for parameter, content in zip(signature.parameters, arguments, strict=True):
        type_ = parameter.type
        are_real, alignment = _registers(type_), max(8, type_.alignment)
        if not type_.is_trivial:
            copies.append(ctypes.create_string_buffer(content, len(content) + 16))
            content, are_real, alignment = (
                struct.pack("Q", ctypes.addressof(copies[-1])),
                [False],
                8,
            )
        is_negative = type_.kind == "i" and content[-1] > 0x7F
        content += (b"\xff" if is_negative else b"\0") * (-len(content) % 8)
        if (
            are_real is None
            or len(reals) + sum(are_real) > _REAL_REGISTERS
            or len(integers) + are_real.count(False) > _INTEGER_REGISTERS
        ):
            stack += bytes(-len(stack) % alignment) + content
        else:
            for n, is_real in enumerate(are_real):
                (reals if is_real else integers).append(content[8 * n : 8 * n + 8])
    if len(stack) > _STACK_BYTES:
        raise CannotCheck(f"a function can be given up to {_STACK_BYTES} bytes of arguments")
    frame = ctypes.create_string_buffer(_FRAME.size)
    _FRAME.pack_into(frame, 0, address, b"".join(integers), b"".join(reals), stack, b"", b"", b"")
    if not _bridge()(frame):
        raise RuntimeError(frame.raw[-_MESSAGE_BYTES:].rstrip(b"\0").decode(errors="replace"))
    return _unpack(result, frame.raw[_RESULT : _RESULT + 16])


def _unpack(type_: CppType, registers: bytes) -> Any:
    if type_.kind == "f":
        code = {2: "e", 4: "f", 8: "d"}[type_.size]
        return struct.unpack_from(code, registers, 8 * _is_real(type_))[0]
    number = int.from_bytes(registers[: type_.size], "little", signed=type_.kind == "i")
    return None if not type_.size else bool(number) if type_.kind == "b" else number
