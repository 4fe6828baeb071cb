"""A kernel's declared parameters, and Python values converted to them."""

import numbers
import operator
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.tensor import Tensor


@dataclass(frozen=True)
class Parameter:
    kind: str  # as numpy's dtype.kind, with P for a pointer and E for bfloat16
    size: int
    alignment: int

    def __str__(self) -> str:
        names = {"P": "a pointer", "b": "bool", "E": "bfloat16", "V": f"a {self.size}-byte struct"}
        return names.get(self.kind) or np.dtype(f"{self.kind}{self.size}").name


def parse_signature(mangled: str) -> tuple[Parameter, ...]:
    """Reads the codes that kernelvet_probe.cuh puts in a mangled name."""
    codes = map(int, re.findall(r"Ly(\d+)E", mangled))
    return tuple(Parameter(chr(code & 0xFF), code >> 24, code >> 8 & 0xFFFF) for code in codes)


def _pointer(value: Any) -> int:
    if isinstance(value, Tensor):
        return value.ptr
    return 0 if value is None else operator.index(value)


def _integer(value: Any) -> int:
    return int(value) if isinstance(value, np.bool_) else operator.index(value)


def _boolean(value: Any) -> int:
    if value not in (0, 1):
        raise ValueError
    return int(value)


def _raw(size: int) -> Callable[[Any], bytes]:
    def convert(value: Any) -> bytes:
        content = value.tobytes() if isinstance(value, np.generic | np.ndarray) else value
        if not isinstance(content, bytes) or len(content) != size:
            raise ValueError
        return content

    return convert


def _bfloat16(value: Any) -> bytes:
    return np.array(_real(value), ml_dtypes.bfloat16).tobytes()


def _real(value: Any) -> float:
    if not isinstance(value, numbers.Real | ml_dtypes.bfloat16):
        raise TypeError
    return float(value)


def _encoding(parameter: Parameter) -> tuple[str, Callable[[Any], object]]:
    """The `struct` code of a parameter, and what turns an argument into its value."""
    match parameter.kind, parameter.size:
        case "P", _:
            return "Q", _pointer
        case "b", _:
            return "?", _boolean
        case "E", _:
            return "2s", _bfloat16
        case "f", size:
            return {2: "e", 4: "f", 8: "d"}[size], _real
        case "i" | "u", size if size <= 8:
            code = {1: "b", 2: "h", 4: "i", 8: "q"}[size]
            return code if parameter.kind == "i" else code.upper(), _integer
    return f"{parameter.size}s", _raw(parameter.size)


_MISFITS = (struct.error, TypeError, ValueError, OverflowError)


class ArgumentPacker:
    """Lays arguments out as the kernel's parameter block."""

    def __init__(self, name: str, parameters: Sequence[Parameter]) -> None:
        self._name = name
        self._parameters = parameters
        self._converters = []
        self.extents: list[slice] = []
        layout, end = "<", 0
        for parameter in parameters:
            code, convert = _encoding(parameter)
            padding = -end % parameter.alignment
            layout += "x" * padding + code
            self.extents.append(slice(end + padding, end := end + padding + parameter.size))
            self._converters.append(convert)
        self._pack = struct.Struct(layout).pack

    def __call__(self, arguments: Sequence[object]) -> bytes:
        try:
            pairs = zip(self._converters, arguments, strict=True)
            return self._pack(*[convert(argument) for convert, argument in pairs])
        except _MISFITS:
            raise KernelFault(Finding(Kind.INVALID_LAUNCH, self._misfit(arguments))) from None

    def _misfit(self, arguments: Sequence[object]) -> str:
        if len(arguments) == len(self._parameters):
            pairs = zip(self._parameters, arguments, strict=True)
            for position, (parameter, argument) in enumerate(pairs):
                code, convert = _encoding(parameter)
                try:
                    struct.pack(f"<{code}", convert(argument))
                except _MISFITS:
                    given = _describe(argument)
                    return f"{self._name} takes {parameter} as args[{position}], and got {given}"
        return f"{self._name} takes {len(self._parameters)} arguments, and got {len(arguments)}"


def _describe(argument: object) -> str:
    if isinstance(argument, Tensor):
        return "a tensor"
    if isinstance(argument, bytes | np.void | np.ndarray):
        return f"{np.asarray(argument).nbytes} bytes of host data"
    return repr(argument)
