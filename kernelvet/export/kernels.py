"""A kv.Kernel as a CuPy module, with every header of the user's that it includes."""

import os
import re
from pathlib import Path

from kernelvet.compiler import headers
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.compiler.parameters import Parameter
from kernelvet.export import snippets
from kernelvet.export.carrier import Carrier
from kernelvet.export.literals import Code, literal
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Source

_STAND_INS = "standard"


class Kernels:
    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._texts: dict[str, Code] = {}
        self._names: dict[Source, str] = {}

    def name_of(self, source: Source) -> str:
        """The script's name for a function that launches this kernel."""
        if source not in self._names:
            files, folders = _files(source)
            named = {path: self._text(path, text) for path, text in files.items()}
            types = [type_code(parameter) for parameter in compile_ptx(source).parameters]
            options = [option for option in source.options if not headers.include_folders([option])]
            arguments = ", ".join(map(literal, (named, source.name, types, options, folders)))
            function = self._carrier.expression(snippets.cuda_kernel)
            wanted = "launch_" + re.sub(r"\W+", "_", source.name, flags=re.ASCII).strip("_")
            self._names[source] = self._carrier.define(wanted, f"{function}({arguments})")
        return self._names[source]

    def _text(self, path: str, text: str) -> Code:
        if text not in self._texts:
            wanted = "SOURCE" if path.endswith(".cu") else "HEADER"
            self._texts[text] = Code(self._carrier.define(wanted, literal(text)))
        return self._texts[text]


def type_code(parameter: Parameter) -> str:
    if parameter.kind in "VE" or parameter.size > 8:
        return f"V{parameter.size}"
    return "uint64" if parameter.kind == "P" else str(parameter)


def _files(source: Source) -> tuple[dict[str, str], list[str]]:
    """The text at each relative path, the kernel's own first; and the folders to search."""
    main = source.code if isinstance(source.code, Path) else Path.cwd() / "kernel.cu"
    text = headers.read_source(main) if isinstance(source.code, Path) else source.code
    included = headers.included_files(text, main.parent, source.options)
    if included is None:
        raise CannotCheck(f"cannot export {source.name}: a macro names one of its headers")
    own = {main: text} | {p: t for p, t in included.items() if p.parent != headers.OWN_FOLDER}
    searched = [main.parent, *(f.resolve() for f in headers.include_folders(source.options))]
    root = os.path.commonpath([*searched, *(path.parent for path in own)])
    files = {os.path.relpath(path, root): text for path, text in own.items()}
    folders = [folder for f in searched if (folder := os.path.relpath(f, root)) != "."]
    # NVRTC has no standard library.
    stand_ins = {
        f"{_STAND_INS}/{name}": content
        for name, content in headers.STAND_INS.items()
        if any(f"<{name}>" in text or f'"{name}"' in text for text in own.values())
    }
    if stand_ins:
        libc = headers.OWN_FOLDER / "kernelvet_libc.h"
        files |= stand_ins | {f"{_STAND_INS}/{libc.name}": headers.read_source(libc)}
        folders.append(_STAND_INS)
    return files, folders
