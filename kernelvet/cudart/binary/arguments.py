"""Python values as the bytes of C++ values, and back."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from kernelvet.compiler.parameters import encode
from kernelvet.cudart.binary.types import CppType, Field, kind_and_size
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.module import Parameter

_NUMBERS = "biufE"


class Arguments:
    """Converts the arguments of one call, and holds the host memory that they point to."""

    def __init__(self, function: str) -> None:
        self._function = function
        self._held: list[object] = []
        self.copies: dict[int, bytes] = {}  # what was put at each address

    def pack_all(self, parameters: Sequence[Field], values: Sequence[object]) -> list[bytes]:
        if len(values) != len(parameters):
            raise self._misfit(f"takes {len(parameters)} arguments, and got {len(values)}")
        return [
            self.pack(parameter.name or f"args[{position}]", parameter.type, value)
            for position, (parameter, value) in enumerate(zip(parameters, values, strict=True))
        ]

    def pack(self, what: str, type_: CppType, value: Any) -> bytes:
        if type_.kind == "&":
            target = type_.target()
            if isinstance(value, np.ndarray) and value.nbytes == target.size:
                return self._host_array(what, target, value)  # through which a result comes back
            return self.address_of(self.pack(what, target, value))
        if type_.kind == "P":
            return self._pointer(what, type_.target(), value)
        if type_.kind == "[" and isinstance(value, list | tuple):
            return self._padded(what, type_, self._elements(what, type_.target(), value))
        if type_.kind == "V" and not isinstance(value, bytes | np.void | np.ndarray):
            return self._struct(what, type_, value)
        if type_.kind == "w":
            is_integer = isinstance(value, int | np.integer) or type_.size < 8
            kind = "P" if not is_integer else "i" if isinstance(value, Real) and value < 0 else "u"
            type_ = replace(type_, kind=kind)
        if type_.enumerators and isinstance(value, str):
            if value not in type_.enumerators:
                known = ", ".join(type_.enumerators)
                raise CannotCheck(f"{type_.name} has no enumerator {value!r}, but only {known}")
            value = type_.enumerators[value]
        return encode(self._function, what, _parameter(type_), value)

    def address_of(self, content: bytes) -> bytes:
        """A pointer to a copy on the host, aligned for any type."""
        memory = ctypes.create_string_buffer(len(content) + 128)
        self._held.append(memory)
        address = ctypes.addressof(memory) + -ctypes.addressof(memory) % 64
        ctypes.memmove(address, content, len(content))
        self.copies[address] = content
        return address.to_bytes(8, "little")

    def _pointer(self, what: str, target: CppType, value: Any) -> bytes:
        if isinstance(value, str | bytes):
            return self.address_of(value.encode() if isinstance(value, str) else value)
        if isinstance(value, Mapping):
            return self.address_of(self._struct(what, target, value))
        if isinstance(value, list | tuple):
            return self.address_of(self._elements(what, target, value))
        if isinstance(value, np.ndarray):
            return self._host_array(what, target, value)
        pointee = _parameter(target) if target.kind in _NUMBERS else None
        return encode(self._function, what, Parameter("P", 8, 8, pointee), value)

    def _host_array(self, what: str, target: CppType, array: Any) -> bytes:
        kind, size = kind_and_size(array.dtype)
        is_alike = (kind in "fE", size) == (target.kind in "fE", target.size)
        if target.kind in _NUMBERS and target.size > 1 and not is_alike:
            raise CannotCheck(
                f"{self._function} takes a pointer to {target.name} as {what}, and got a host "
                f"array of {array.dtype}"
            )
        return int(array.ctypes.data).to_bytes(8, "little")

    def _elements(self, what: str, element: CppType, values: Sequence[object]) -> bytes:
        return b"".join(self.pack(f"{what}[{n}]", element, v) for n, v in enumerate(values))

    def _padded(self, what: str, type_: CppType, content: bytes) -> bytes:
        if len(content) > type_.size:
            raise self._misfit(f"takes {type_.name} as {what}, and got more elements than that")
        return content.ljust(type_.size, b"\0")

    def _struct(self, what: str, type_: CppType, value: Any) -> bytes:
        """Fields that are left out are zero, but a dim3's are 1."""
        fields = {field.name: field for field in type_.fields}
        if not type_.size or any(name.startswith("_M_") for name in fields):  # libstdc++'s own
            raise CannotCheck(
                f"{self._function} takes {type_.name} as {what}, which cannot be built from "
                "Python. Call it from a small function that takes pointers, numbers and structs"
            )
        if type_.name == "dim3" and not isinstance(value, Mapping):
            value = (*(value if isinstance(value, list | tuple) else [value]), 1, 1)[:3]
        if isinstance(value, list | tuple) and len(value) <= len(fields):
            value = dict(zip(fields, value, strict=False))
        if not isinstance(value, Mapping):
            raise self._misfit(f"takes {type_.name} as {what}, and got {value!r}, not a dict")
        content = bytearray(type_.size)
        for name, member in value.items():
            if (field := fields.get(name)) is None:
                raise CannotCheck(
                    f"{type_.name} has no field {name!r}, but only {', '.join(fields)}"
                )
            packed = self.pack(f"{what}.{name}", field.type, member)
            content[field.offset : field.offset + len(packed)] = packed
        return bytes(content)

    def _misfit(self, reason: str) -> KernelFault:
        return KernelFault(Finding(Kind.INVALID_LAUNCH, f"{self._function} {reason}"))


def _parameter(type_: CppType) -> Parameter:
    return Parameter("V" if type_.kind == "[" else type_.kind, type_.size, type_.alignment)
