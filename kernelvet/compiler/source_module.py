"""A module made from CUDA source, each of whose kernels is compiled on first use."""

import functools
from collections.abc import Sequence
from pathlib import Path

from kernelvet.compiler import nvrtc
from kernelvet.model.architecture import Architecture
from kernelvet.model.module import Compiled, Function, Module, Source, Symbol


class SourceModule(Module):
    """Without `runs_ptxas`, the emulator gets its PTX sooner, and no limit on registers holds."""

    def __init__(
        self,
        code: str | Path,
        options: tuple[str, ...] = (),
        architecture: Architecture | None = None,
        *,
        runs_ptxas: bool = True,
    ) -> None:
        super().__init__(architecture=architecture)
        self.has_debug_build = True
        self._code, self._options, self._runs_ptxas = code, options, runs_ptxas
        self._builds: dict[tuple[Function, bool], Compiled] = {}
        self.symbols: dict[str, Symbol] = {}  # those described so far

    def describe(self, name: str) -> Symbol:
        """The variable of this C++ name."""
        self.symbols[name] = nvrtc.describe_variable(self._source_of(name))
        return self.symbols[name]

    def build(self, function: Function, *, debug: bool = False) -> Compiled:
        if (function, debug) not in self._builds:
            capability = self.architecture.capability
            if debug or not self._runs_ptxas:
                compiled = nvrtc.compile_ptx(self._source_of(function.entry), debug, capability)
            else:
                (compiled,) = self.build_together([function], capability)
            self._builds[function, debug] = compiled
        return self._builds[function, debug]

    def build_together(self, functions: Sequence[Function], capability: int) -> list[Compiled]:
        builds = nvrtc.compile_cubins([self._source_of(f.entry) for f in functions], capability)
        self._built_ptx |= dict.fromkeys(functions, builds[0].ptx)
        return builds

    def _source_of(self, entry: str) -> Source:
        return Source(self._code, entry, self._options)


@functools.cache
def module_of(code: str | Path, options: tuple[str, ...]) -> SourceModule:
    """The kernels that have the same code and options are in one module."""
    return SourceModule(code, options)


@functools.cache
def function_of(source: Source) -> Function:
    return module_of(source.code, source.options).function(source.name)
