"""A kernel's own files, and copies of them with one changed. The originals are only read."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from kernelvet.compiler import headers, nvrtc
from kernelvet.compiler.cache import MUTANTS, cache_folder
from kernelvet.emulator import Program
from kernelvet.model.errors import CannotCheck
from kernelvet.model.files import write_atomically
from kernelvet.model.launch import Source
from kernelvet.mutation.operators import Edit

Line = tuple[Path, int]


@dataclass(frozen=True)
class Mutant:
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
    lines: frozenset[Line]  # those that the kernel has code for

    @classmethod
    def of(cls, source: Source) -> "KernelFiles":
        name, folder, text = nvrtc.read(source)
        included = headers.included_files(text, folder, source.options)
        if included is None:
            raise CannotCheck(f"{name} names a header by a macro, which mutate cannot follow")
        own = {p: t for p, t in included.items() if not p.is_relative_to(headers.OWN_FOLDER)}
        compiled = nvrtc.compile_ptx(source, debug=True)
        counted = Program(compiled.code, compiled.entry).manifest.counted_lines
        paths = {file: Path(file).resolve() for file in {file for file, _, _ in counted}}
        lines = frozenset((paths[file], line) for file, line, _ in counted)
        return cls(source, folder / name, {folder / name: text, **own}, lines)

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

        def copy_of(path: Path) -> Path:
            return root.joinpath(*path.parts[1:])

        try:
            for path, text in texts.items():
                write_atomically(copy_of(path), text.encode())  # anew, lest it be trimmed in use
        except OSError as error:
            raise CannotCheck(f"cannot write a mutant in {root}: {error.strerror}") from None
        options = []
        for option in self.source.options:
            folders = headers.include_folders([option])
            options.append(f"-I{copy_of(folders[0].resolve())}" if folders else option)
        main = copy_of(self.main)
        reached = headers.included_files(texts[self.main], main.parent, options) or {}
        if mutant and copy_of(mutant.file) not in (main, *reached):
            raise CannotCheck(f"{mutant.file} is included by an absolute path or through a link")
        return Source(main, self.source.name, tuple(options))
