"""The ways in which a library of ops can be registered wrongly."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from kernelvet.compiler import headers
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.model.errors import CompileError
from kernelvet.model.op import Op
from kernelvet.registry.table import Registry

_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def audit(
    registry: Registry, ops: Mapping[str, Op], references: ModuleType, folder: Path
) -> list[str]:
    """Each problem, as a sentence. `folder` holds the ops' CUDA files."""
    return [
        *_declarations(ops, references),
        *_launches(registry),
        *_files(registry, folder.resolve()),
    ]


def _declarations(ops: Mapping[str, Op], references: ModuleType) -> Iterator[str]:
    for name, op in ops.items():
        if not callable(getattr(references, name, None)):
            yield f"{name} has no reference of that name in {references.__name__}"
        if not (op.gradient or op.gradient_of):
            yield f"{name} names no gradient"
        for other in filter(None, (op.gradient, op.gradient_of)):
            if other not in ops:
                yield f"{name} and {other} are a gradient pair, and {other} is not registered"


def _launches(registry: Registry) -> Iterator[str]:
    for name, by_dtype in registry.kernels.items():
        for dtype, sources in by_dtype.items():
            if not sources:
                yield f"{name} declares {dtype}, and launches no kernel for it"


def compile_errors(registry: Registry) -> Iterator[str]:
    """The slow part of an audit."""
    for name, by_dtype in registry.kernels.items():
        for dtype, sources in by_dtype.items():
            try:
                for source in sorted(sources, key=repr):
                    compile_ptx(source)
            except CompileError as error:
                yield f"{name} declares {dtype}, but {error}"


def _files(registry: Registry, folder: Path) -> Iterator[str]:
    sources = [
        s for by_dtype in registry.kernels.values() for each in by_dtype.values() for s in each
    ]
    registered = {source.code for source in sources}
    searched = [path for source in sources for path in headers.include_folders(source.options)]
    # A quick sample misses the kernels for rare layouts, so there it is enough to name the file.
    plans = "" if registry.is_thorough else "".join(map(Path.read_text, folder.rglob("*.py")))
    for file in sorted([*folder.rglob("*.cu"), *folder.rglob("*.cuh")]):
        shown = file.relative_to(folder)
        if file.suffix == ".cu" and file not in registered and f'"{file.name}"' not in plans:
            yield f"{shown} holds kernels that no op launches"
        for included in _QUOTED_INCLUDE.findall(headers.read_source(file)):
            if included.endswith(".cu"):
                yield f"{shown} includes {included}: move what they share to a header"
            elif not any((base / included).is_file() for base in (file.parent, *searched)):
                yield f"{shown} includes {included}, which is not there"
