"""C++ types, as far as a caller needs to know them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kernelvet.model.dtypes import DType


@dataclass(frozen=True, eq=False)
class CppType:
    """A type with its typedefs and qualifiers taken off."""

    name: str
    # As numpy's dtype.kind, with E for bfloat16, P for a pointer, & for a reference, [ for an
    # array, and w for a word that may be a pointer or an integer of either sign.
    kind: str
    size: int
    alignment: int
    fields: tuple["Field", ...] = ()
    # What it points to, or is an array of. Found late, because a struct may point to itself.
    target: Callable[[], "CppType"] = lambda: VOID
    enumerators: Mapping[str, int] = field(default_factory=dict)
    is_trivial: bool = True  # else a function takes it by the address of a copy

    @property
    def is_stream(self) -> bool:
        return self.kind == "P" and self.target().name == "CUstream_st"


@dataclass(frozen=True)
class Field:
    """A struct's member, or a function's parameter."""

    name: str
    type: CppType
    offset: int = 0


@dataclass(frozen=True)
class Signature:
    """What a function takes and returns."""

    parameters: tuple[Field, ...]
    result: CppType


VOID: CppType = CppType("void", "V", 0, 1)
_BUILT_IN = {
    "bool": "b1",
    "char": "i1",
    "signed char": "i1",
    "unsigned char": "u1",
    "short": "i2",
    "unsigned short": "u2",
    "int": "i4",
    "unsigned int": "u4",
    "long": "i8",
    "unsigned long": "u8",
    "long long": "i8",
    "unsigned long long": "u8",
    "float": "f4",
    "double": "f8",
    "__half": "f2",
    "__nv_bfloat16": "E2",
}
NAMED_SCALARS = {
    name: CppType(name, code[0], int(code[1]), int(code[1])) for name, code in _BUILT_IN.items()
}


def kind_and_size(dtype: DType) -> tuple[str, int]:
    """Those of the C++ type that holds one element."""
    return "E" if dtype.name == "bfloat16" else dtype.kind, dtype.itemsize


def spelled(parameters: Sequence[str]) -> Signature | None:
    """From a demangled name. None if it takes a struct or an enum, whose size is unknown."""
    types = [spelled_type(text) for text in parameters]
    if not all(type_.size for type_ in types):
        return None
    return Signature(tuple(Field("", type_) for type_ in types), VOID)


def spelled_type(text: str) -> CppType:
    """Its size is 0 if the name does not tell it."""
    text = re.sub(r" ?\b(const|volatile|restrict)\b", "", text)
    if text.endswith(("*", "&")):
        kind = "P" if text.endswith("*") else "&"
        return CppType("a pointer", kind, 8, 8, target=lambda: spelled_type(text[:-1]))
    return NAMED_SCALARS.get(text) or CppType(text, "V", 0, 1)
