"""A kernel's declared parameters, and Python values converted to them."""

import functools
import numbers
import operator
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import ml_dtypes
import numpy as np

from kernelvet.model.dtypes import ALL_DTYPES, DType, as_dtype
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.module import Parameter
from kernelvet.model.tensor import Tensor


def parse_signature(mangled: str) -> tuple[Parameter, ...]:
    """Reads the codes that kernelvet_probe.cuh puts in a mangled name."""
    return tuple(_decode(int(code)) for code in re.findall(r"Ly(\d+)E", mangled))


def _decode(code: int) -> Parameter:
    pointee = _decode(code >> 32) if code >> 32 else None
    return Parameter(chr(code & 0xFF), code >> 16 & 0xFFFF, 1 << (code >> 8 & 0xFF), pointee)


def type_name(parameter: Parameter) -> str:
    kind, size = parameter.kind, parameter.size
    if kind in "iuf":
        return {"i": "int", "u": "uint", "f": "float"}[kind] + str(8 * size)
    return {"P": "a pointer", "b": "bool", "E": "bfloat16"}.get(kind, f"a {size}-byte struct")


def may_point_to(pointee: Parameter, dtype: DType) -> bool:
    """Whether a pointer to this type has a usual reason to be given a tensor of this dtype."""
    if pointee.size == 1 or dtype.itemsize == 1 or dtype.kind == "c":
        return True  # raw bytes, or a complex number's parts
    if pointee.kind in "fE":
        return type_name(pointee) == dtype.name
    # Unsigned words move anything. Signed ones also hold packed narrow values.
    return pointee.kind != "i" or dtype.itemsize in (2, pointee.size)


class _WrongPointee(TypeError):
    """A tensor's dtype does not suit a pointer. The argument names the pointee."""


@functools.cache
def _pointer_to(pointee: Parameter | None) -> Callable[[Any], int]:
    dtypes = map(as_dtype, ALL_DTYPES)
    refused = {dtype for dtype in dtypes if pointee and not may_point_to(pointee, dtype)}
    wanted = pointee and type_name(pointee)

    def convert(value: Any) -> int:
        if isinstance(value, Tensor):
            if value.dtype in refused:
                raise _WrongPointee(wanted)
            return value.ptr
        return 0 if value is None else operator.index(value)

    return convert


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
            return "Q", _pointer_to(parameter.pointee)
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


def encode(function: str, what: str, parameter: Parameter, argument: Any) -> bytes:
    """One argument's bytes. An error says that `function` takes the parameter's type as `what`."""
    code, convert = _encoding(parameter)
    try:
        return struct.pack(f"<{code}", convert(argument))
    except _WrongPointee as error:
        raise CannotCheck(
            f"{function} takes a pointer to {error} as {what}, and got a tensor of "
            f"{argument.dtype}. Make the tensor {error}: an output has the dtype of the "
            "reference's result, unless out=kv.tensors(...) declares one. To reinterpret the "
            "bytes on purpose, pass the tensor's address"
        ) from None
    except _MISFITS:
        reason = f"takes {type_name(parameter)} as {what}, and got {_describe(argument)}"
        raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"{function} {reason}")) from None


class ArgumentPacker:
    """Lays arguments out as the kernel's parameter block."""

    def __init__(self, name: str, parameters: Sequence[Parameter]) -> None:
        self._name = name
        self._parameters = parameters
        self._converters = []
        self.extents: list[slice] = []
        self.is_over_aligned = any(parameter.alignment > 16 for parameter in parameters)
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
            self._refuse(arguments)

    def apart(self, arguments: Sequence[object]) -> list[bytes]:
        """The bytes of each parameter."""
        block = self(arguments)
        return [block[extent] for extent in self.extents]

    def _refuse(self, arguments: Sequence[object]) -> NoReturn:
        if len(arguments) == len(self._parameters):
            for position, pair in enumerate(zip(self._parameters, arguments, strict=True)):
                encode(self._name, f"args[{position}]", *pair)
        reason = f"takes {len(self._parameters)} arguments, and got {len(arguments)}"
        raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"{self._name} {reason}")) from None


def _describe(argument: object) -> str:
    if isinstance(argument, Tensor):
        return "a tensor"
    if isinstance(argument, bytes | np.void | np.ndarray):
        return f"{np.asarray(argument).nbytes} bytes of host data"
    return repr(argument)
