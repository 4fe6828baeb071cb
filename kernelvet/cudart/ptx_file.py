"""The kernels of a .ptx file, with the types that their names and declarations tell."""

import functools
import re
from pathlib import Path

from kernelvet.cudart.binary import mangling
from kernelvet.cudart.binary.exports import Overload, is_named
from kernelvet.cudart.binary.types import VOID, CppType, Field, Signature, spelled_type
from kernelvet.model.errors import CannotCheck
from kernelvet.model.module import Function, Module

_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_SCALAR = re.compile(r"\.param\s+\.([busf])\d+[^\[]*")


class PtxFile:
    """Read on first use."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @functools.cached_property
    def _text(self) -> str:
        try:
            return self._path.read_text(errors="replace")
        except OSError as error:
            raise CannotCheck(f"cannot read {self._path}: {error.strerror}") from None

    @functools.cached_property
    def _module(self) -> Module:
        return Module(self._text)

    def function(self, entry: str) -> Function:
        return self._module.function(entry, name=mangling.split_signature(entry)[0])

    def find(self, name: str) -> list[Overload]:
        entries = dict(_ENTRY.findall(self._text))
        found = [entry for entry in entries if entry == name or is_named(entry, name)]
        if not found:
            known = ", ".join(mangling.split_signature(entry)[0] for entry in entries) or "none"
            raise CannotCheck(f"{self._path.name} has no kernel {name!r}. Its kernels: {known}")
        return [Overload(entry, 0, self._signature(entry, entries[entry])) for entry in found]

    def _signature(self, entry: str, declarations: str) -> Signature:
        declared = self._module.build(self.function(entry)).parameters
        names = mangling.split_signature(entry)[1] or [""] * len(declared)
        fields = []
        for parameter, text, name in zip(declared, declarations.split(","), names, strict=False):
            type_ = spelled_type(name)
            if type_.size != parameter.size:
                scalar = _SCALAR.fullmatch(text.strip())
                # PTX tells neither an integer's sign, nor a 64-bit one from a pointer.
                kind = "V" if not scalar else "f" if scalar[1] == "f" else "w"
                type_ = CppType(name or "a struct", kind, parameter.size, parameter.alignment)
            fields.append(Field("", type_))
        return Signature(tuple(fields), VOID)
