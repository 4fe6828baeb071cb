"""A kv.Library as a script builds it, with every header of the user's that it includes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernelvet.compiler import headers
from kernelvet.cudart.binary import nvcc, tools
from kernelvet.cudart.library import Library, LibraryFunction
from kernelvet.emulator.translation.sources import is_library_file
from kernelvet.export.cuda_runtime import cuda_library
from kernelvet.export.literals import literal
from kernelvet.export.namespace import Namespace
from kernelvet.model.architecture import emulated_architecture
from kernelvet.model.errors import CannotCheck

_CALLER = Path(__file__).with_name("host_call.cuh")


def library_in(namespace: Namespace, library: Library) -> str:
    """The script's name for it."""
    if library.sources[0].suffix not in nvcc.SOURCE_SUFFIXES:
        raise CannotCheck(f"a script cannot hold {library.sources[0].name}: it needs the sources")
    paths = list(dict.fromkeys([*library.sources, *_headers(library)]))
    searched = map(Path.resolve, headers.include_folders(library.options))
    root = os.path.commonpath([*searched, *(path.parent for path in paths)])
    files = {os.path.relpath(path, root): path for path in paths} | {_CALLER.name: _CALLER}
    texts = namespace.files({name: headers.read_source(path) for name, path in files.items()})
    options = headers.relocated(library.options, lambda path: os.path.relpath(path, root))
    if not any(re.search("(sm|compute)_[0-9]", option) for option in options):
        is_hopper = emulated_architecture().capability == 90
        options.append("-arch=sm_90a" if is_hopper else "-arch=native")
    sources = list(files)[: len(library.sources)]
    return namespace.define("library", namespace.call(cuda_library, texts, sources, options))


def function_in(namespace: Namespace, library: Library, name: str, is_kernel: bool) -> str:
    method = "kernel" if is_kernel else "function"
    wanted = re.sub(r"\W+", "_", name.partition("(")[0], flags=re.ASCII).strip("_")
    return namespace.define(wanted, f"{library_in(namespace, library)}.{method}({literal(name)})")


def named_function_in(namespace: Namespace, named: LibraryFunction) -> str:
    method: Any = named.func
    return function_in(namespace, method.__self__, named.args[0], method.__name__ == "_launch")


def _headers(library: Library) -> Iterator[Path]:
    for source in library.sources:
        rule = tools.run(
            [tools.nvcc(), "-MM", "-x=cu", *library.options, str(source)], "list headers"
        )
        listed = (os.path.abspath(file) for file in nvcc.prerequisites(rule))
        yield from (Path(file) for file in listed if not is_library_file(file))
