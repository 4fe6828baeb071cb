"""One copy of a library's code in this process, for one place."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from kernelvet.cudart import gpu, runtime
from kernelvet.cudart.api import registration
from kernelvet.cudart.binary import elf, nvcc
from kernelvet.cudart.binary.exports import Exports, Overload, last_identifier
from kernelvet.model.errors import CannotCheck, CompileError


def load_built(built: nvcc.Built, is_emulated: bool) -> Exports:
    registration.debug_ptx.update(built.debug_ptx)
    if not runtime.is_loaded(built.table.soname):
        built.table.load(runtime.address_of if is_emulated else gpu.address_of)
    return Exports(built.content, elf.load(built.content))


class SourceCopy:
    """Built with the template instances that are wanted so far. A later one needs another build."""

    def __init__(self, recipe: nvcc.Recipe, wanted: Collection[str]) -> None:
        self._recipe = recipe
        self._wanted = wanted
        self._builds: list[tuple[Exports, Sequence[str]]] = []
        self._used: dict[str, Exports] = {}

    def find(self, name: str) -> list[Overload]:
        exports, overloads = self._find(name)
        self._used[name] = exports
        functions = set(map(last_identifier, self._used))
        if (
            len(set(self._used.values())) > 1
            and len(functions) > 1
            and (names := exports.variables())
        ):
            late = ", ".join(n for n, used in self._used.items() if used is not self._builds[0][0])
            raise CannotCheck(
                f"{late} needs a build of its own, which cannot share the variable {names[0]} with "
                "the other functions. Ask the kv.Library for it before the first call, as the "
                "module is imported"
            )
        return overloads

    def _find(self, name: str) -> tuple[Exports, list[Overload]]:
        if not self._builds:
            instances = sorted(n for n in self._wanted if n.endswith(">"))
            try:
                self._build(instances, {})
            except CompileError:
                if not instances:
                    raise
                self._build([], {})  # one wrong name must not spoil the others
            # Inline functions are left out unless they are asked for.
            if absent := sorted(n for n in self._wanted if not self._find_built(n)):
                with contextlib.suppress(CompileError):
                    self._build(sorted({*instances, *absent}), {})
                    del self._builds[0]
        if found := self._find_built(name):
            return found
        failures = []
        for source in self._likely_homes(name):
            try:
                self._build([name], {name: source})
                return self._find(name)
            except CompileError as error:
                failures.append(str(error).partition("\n")[2])
        files = ", ".join(source.name for source in self._recipe.sources)
        raise CompileError(f"{files} has no function {name!r}:\n{failures[0]}")

    def _find_built(self, name: str) -> tuple[Exports, list[Overload]] | None:
        for exports, anchored in self._builds:
            if name in anchored:
                return exports, exports.pointed_to_by(nvcc.anchor(anchored.index(name)))
            if found := exports.named(name):
                return exports, found
        return None

    def _build(self, names: Sequence[str], homes: Mapping[str, Path]) -> None:
        anchors: dict[Path, dict[int, str]] = {}
        for position, name in enumerate(names):
            anchors.setdefault(homes.get(name) or self._likely_homes(name)[0], {})[position] = name
        built = nvcc.build(self._recipe, anchors)
        self._builds.append((load_built(built, self._recipe.is_emulated), names))

    def _likely_homes(self, name: str) -> list[Path]:
        """First the files that seem to define it, and then those that mention it."""
        word = re.escape(last_identifier(name))

        def unlikeliness(source: Path) -> tuple[bool, ...]:
            text = source.read_text(errors="replace") if source.is_file() else ""
            patterns = rf"\b{word}\s*\([^;{{]*\)[\w\s]*{{", rf"\b{word}\b"
            return *(not re.search(p, text) for p in patterns), source.suffix in nvcc.HOST_SUFFIXES

        return sorted(self._recipe.sources, key=unlikeliness)


class BinaryCopy:
    """A .so file, which the loader binds to one libcudart for the life of the process."""

    def __init__(self, path: Path, is_emulated: bool) -> None:
        if not path.is_file() or not (content := path.read_bytes()).startswith(b"\x7fELF"):
            raise CannotCheck(f"there is no shared library at {path}")
        needed = elf.needed_libraries(path)  # which also refuses a damaged file
        if is_emulated:
            _refuse_other_runtimes(path, content, needed)
            runtime.install()
        elif runtime.install.cache_info().currsize:
            raise CannotCheck(
                f"{path.name} cannot run on a GPU in a process whose {runtime.SONAME} is the "
                "emulator's. Use another process, or give kv.Library the sources"
            )
        else:
            gpu.load_runtime()
        self._path = path
        self._exports = Exports(content, elf.load_file(str(path)))

    def find(self, name: str) -> list[Overload]:
        if found := self._exports.named(name):
            return found
        raise CannotCheck(f"{self._path.name} has no function {name!r}")


def _refuse_other_runtimes(path: Path, content: bytes, needed: Sequence[str]) -> None:
    has_runtime = any(name.startswith("libcudart") for name in needed) or (
        elf.has_device_code(path) and b"libcuda.so" in content
    )
    if has_runtime and runtime.SONAME not in needed:
        raise CannotCheck(
            f"{path.name} {runtime.why_not_replaceable(needed)}. Link it with CUDA 13's nvcc "
            "-cudart shared, or give kv.Library its sources"
        )
    for library in needed:
        if re.match(rf"lib{nvcc.NEEDS_A_GPU}\.so", library):
            raise CannotCheck(
                f"{path.name} needs {library}, which cannot run on the emulator. Give kv.Library "
                "its sources, so that only a call into that library is refused"
            )
