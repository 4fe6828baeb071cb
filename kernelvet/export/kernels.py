"""A kv.Kernel as a CuPy module, with every header of the user's that it includes."""

import os
import re
from pathlib import Path

from kernelvet.compiler import headers, nvrtc
from kernelvet.compiler.parameters import type_name
from kernelvet.compiler.source_module import function_of
from kernelvet.export.cuda_runtime import cuda_module
from kernelvet.export.literals import literal
from kernelvet.export.namespace import Namespace
from kernelvet.model.errors import CannotCheck
from kernelvet.model.module import Compiled, Module, Parameter, Source

_STAND_INS = "standard"
_FIRST = "kernelvet_first.h"


class Kernels:
    """Defines in a script the modules and the kernels that it uses."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._modules: dict[Module, str] = {}

    def name_of(self, source: Source) -> str:
        """The script's name for a function that launches this kernel."""
        types = [type_code(parameter) for parameter in _compiled(source).parameters]
        kernel = f"{self.module_of(source)}.kernel{literal((source.name, types))}"
        name = re.sub(r"\W+", "_", source.name, flags=re.ASCII).strip("_")
        return self.namespace.define(f"launch_{name}", kernel)

    def module_of(self, source: Source) -> str:
        """The script's name for the kernel's module, with the variables that have been set."""
        module, define = function_of(source).module, self.namespace.define
        if module not in self._modules:
            files, options, folders = _files(source, _compiled(source))
            named = self.namespace.files(files)
            values = [(a.symbol.mangled, a.owner) for a in module.assignments if not a.workspace]
            call = self.namespace.call(cuda_module, named, options, folders, values)
            self._modules[module] = define("module", call, owner=module)
        return self._modules[module]


def _compiled(source: Source) -> Compiled:
    function = function_of(source)
    compiled = function.module.build(function)
    if needed := re.search(r"\b(wgmma|setmaxnreg)\.", compiled.ptx):
        raise CannotCheck(f"a script cannot hold {needed[1]}: CuPy does not compile for sm_90a")
    return compiled


def type_code(parameter: Parameter) -> str:
    if parameter.kind in "VE" or parameter.size > 8:
        return f"V{parameter.size}"
    return "uint64" if parameter.kind == "P" else type_name(parameter)


def _files(source: Source, compiled: Compiled) -> tuple[dict[str, str], list[str], list[str]]:
    """The text at each relative path, the kernel's own first; options; and folders to search."""
    _, folder, text = nvrtc.read(source)
    main = source.code if isinstance(source.code, Path) else folder / "kernel.cu"
    own = {main: text} | {path: headers.read_source(path) for path in compiled.headers}
    searched = [
        folder,
        *(Path(os.path.abspath(f)) for f in headers.include_folders(source.options)),
    ]
    root = os.path.commonpath([*searched, *(path.parent for path in own)])
    files = {os.path.relpath(path, root): text for path, text in own.items()}
    folders = [relative for f in searched if (relative := os.path.relpath(f, root)) != "."]
    files |= {f"{_STAND_INS}/{name}": text for name, text in _our_headers(compiled).items()}
    moved = headers.relocated(source.options, lambda path: os.path.relpath(path, root))
    options = [f"--pre-include={_FIRST}", *(o for o in moved if not o.startswith("-I"))]
    return files, options, [*folders, _STAND_INS]


def _our_headers(compiled: Compiled) -> dict[str, str]:
    """Those that the kernel needs, since NVRTC has no standard library."""
    texts = {name: headers.STAND_INS[name] for name in compiled.stand_ins}
    # CuPy would find NVIDIA's own first, so their wrappers are included ahead of everything.
    ahead = [texts.pop(name) for name in (*headers.WRAPPERS, headers.TEMPLATES) if name in texts]
    texts[_FIRST] = "".join([f"#include <{headers.PRELUDE}>\n", *ahead])
    used = "".join(texts.values())
    own = sorted(headers.OWN_FOLDER.glob("*.h"))
    return texts | {path.name: headers.read_source(path) for path in own if path.name in used}
