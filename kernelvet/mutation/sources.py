"""A kernel's own files, and copies of them with one changed. The originals are only read."""

import functools
import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from kernelvet.compiler import headers, nvrtc, overlay
from kernelvet.compiler.cache import MUTANTS, cache_folder
from kernelvet.compiler.source_module import SourceModule
from kernelvet.emulator import Program
from kernelvet.model.architecture import Architecture
from kernelvet.model.errors import CannotCheck
from kernelvet.model.files import write_atomically
from kernelvet.model.module import Source
from kernelvet.mutation.operators import Edit

Line = tuple[Path, int]


@dataclass(frozen=True)
class Mutant:
    """One of a kernel's files with one fault planted in it."""

    file: Path  # for inline text, the name that reports give it, in the current folder
    text: str = field(repr=False)  # unchanged
    edit: Edit

    @property
    def lines(self) -> set[Line]:
        return {(self.file, number) for number in self.edit.statement}


@dataclass(frozen=True, eq=False)
class KernelFiles:
    source: Source
    main: Path
    texts: dict[Path, str]
    architecture: Architecture
    lines: frozenset[Line]  # those that the kernel has code for

    @classmethod
    def of(cls, source: Source, architecture: Architecture) -> "KernelFiles":
        name, folder, text = nvrtc.read(source)
        function = SourceModule(source.code, source.options, architecture).function(source.name)
        optimised, compiled = (function.module.build(function, debug=g) for g in (False, True))
        own = {path: headers.read_source(path) for path in (*optimised.headers, *compiled.headers)}
        counted = Program(compiled.ptx, compiled.entry).manifest.counted_lines
        paths = {file: Path(os.path.abspath(file)) for file in {file for file, _, _ in counted}}
        lines = frozenset((paths[file], line) for file, line, _ in counted)
        return cls(source, folder / name, {folder / name: text, **own}, architecture, lines)

    def copy(self, mutant: Mutant | None = None) -> Source:
        """The kernel in a copy of its files, with this mutation or none.

        The copy is in the cache, under a name that follows from its content, so that a later run
        need not compile it again.
        """
        texts = self.texts | ({mutant.file: mutant.edit.apply(mutant.text)} if mutant else {})
        # Or __FILE__, in an assert, would make each copy's PTX differ.
        texts = {path: f"#line 1 {json.dumps(path.name)}\n{text}" for path, text in texts.items()}
        digest = hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:24]
        root = cache_folder().resolve() / MUTANTS / digest

        copy_of = functools.partial(overlay.mirror, root)
        try:
            for path, text in texts.items():
                write_atomically(copy_of(path), text.encode())  # anew, lest it be trimmed in use
        except OSError as error:
            raise CannotCheck(f"cannot write a mutant in {root}: {error.strerror}") from None
        if mutant and mutant.file in self._out_of_reach:
            raise CannotCheck(f"{mutant.file} is included by an absolute path")
        options = headers.relocated(self.source.options, copy_of)
        return Source(copy_of(self.main), self.source.name, tuple(options))

    @functools.cached_property
    def _out_of_reach(self) -> tuple[Path, ...]:
        """The headers that a copy of the kernel reads: it changes none that is an original."""
        return nvrtc.compile_ptx(self.copy(), capability=self.architecture.capability).headers
