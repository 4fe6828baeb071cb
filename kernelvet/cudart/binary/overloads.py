"""Choosing among a name's overloads by the arguments, and converting those."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kernelvet.cudart.binary import mangling
from kernelvet.cudart.binary.arguments import Arguments
from kernelvet.cudart.binary.exports import Overload
from kernelvet.cudart.binary.types import NAMED_SCALARS, CppType, Field, Signature, kind_and_size
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import KernelFault
from kernelvet.model.tensor import Tensor

_POINTER = CppType("a pointer", "P", 8, 8)
_StreamMaker: TypeAlias = Callable[[], int] | None


@dataclass(frozen=True)
class Bound:
    """A call that is ready to make."""

    overload: Overload
    signature: Signature
    packed: Sequence[bytes]
    memory: Arguments  # on the host, for as long as `packed` points into it

    @property
    def stream(self) -> int:
        """The first that it takes, or else the default one."""
        pairs = zip(self.signature.parameters, self.packed, strict=True)
        return next((int.from_bytes(b, "little") for p, b in pairs if p.type.is_stream), 0)


def bind(
    name: str, overloads: Sequence[Overload], values: Sequence[object], stream: _StreamMaker
) -> Bound:
    """`stream` fills cudaStream_t parameters that are left out. It is None for a kernel."""
    if len(overloads) == 1:
        return _bind(name, overloads[0], values, stream)
    fitting = []
    for overload in overloads:
        try:
            fitting.append(_bind(name, overload, values, stream))
        except (KernelFault, CannotCheck):
            continue
    exact = [bound for bound in fitting if _is_exact(bound.signature, values)]
    if len(exact or fitting) == 1:
        return (exact or fitting)[0]
    listed = "".join(f"\n  {mangling.demangle(overload.symbol)}" for overload in overloads)
    count = "several overloads" if fitting else "no overload"
    raise CannotCheck(f"the arguments fit {count} of {name}. Name one with its parameters:{listed}")


def _bind(name: str, overload: Overload, values: Sequence[object], stream: _StreamMaker) -> Bound:
    signature = overload.signature or _guessed(name, overload, values)
    parameters = signature.parameters
    if stream and len(values) != len(parameters):
        if len(values) != sum(not p.type.is_stream for p in parameters):
            listed = ", ".join(parameter.name or parameter.type.name for parameter in parameters)
            raise CannotCheck(
                f"{name} takes {len(parameters)} arguments ({listed}), and got {len(values)}. "
                "Pass those that have default values too"
            )
        rest = iter(values)
        values = [stream() if p.type.is_stream else next(rest) for p in parameters]
    memory = Arguments(name)
    return Bound(overload, signature, memory.pack_all(parameters, values), memory)


def _is_exact(signature: Signature, values: Sequence[object]) -> bool:
    """Whether each tensor has the very type that its pointer has, and each number its kind."""
    for parameter, value in zip(signature.parameters, values, strict=False):
        type_ = parameter.type.target() if isinstance(value, Tensor) else parameter.type
        if isinstance(value, Tensor | np.generic):
            if (type_.kind, type_.size) != kind_and_size(value.dtype):
                return False
        elif isinstance(value, int) and type_.kind not in "iub":
            return False
    return True


def _guessed(name: str, overload: Overload, values: Sequence[object]) -> Signature:
    """An `extern "C"` function in a file without debugging information has only a name."""
    remedy = "Build it with -g, or give kv.Library its sources"
    if overload.symbol.startswith("_Z"):
        raise CannotCheck(
            f"{name} takes a struct or an enum, which its file does not describe. {remedy}"
        )
    parameters = []
    for position, value in enumerate(values):
        if isinstance(value, np.generic):
            kind, size = kind_and_size(value.dtype)
            type_ = next(t for t in NAMED_SCALARS.values() if (t.kind, t.size) == (kind, size))
        elif isinstance(value, numbers.Integral):
            type_ = NAMED_SCALARS["long"]  # a narrower parameter takes the low bytes
        elif isinstance(value, float | list | dict):
            raise CannotCheck(
                f"{name}'s file does not say what type args[{position}] has. Pass a numpy value, "
                f"such as np.float32(x). Or: {remedy}"
            )
        else:
            type_ = _POINTER
        parameters.append(Field("", type_))
    return Signature(tuple(parameters), NAMED_SCALARS["int"])
