"""From instructions back to the user's source: sites for reports, and counters for coverage."""

import functools
import os
from collections import defaultdict
from pathlib import Path

from kernelvet.compiler import headers
from kernelvet.emulator.abi import Constant
from kernelvet.emulator.manifest import Manifest
from kernelvet.emulator.ptx.syntax import Function, Instruction, Location, Module
from kernelvet.emulator.translation.table import unsupported

Position = tuple[str, int, int]  # a file, a line and a column

_MAX_SITES = 1 << Constant.SITE_BITS - 1
_LIBRARY_MARKS = ("__nv_nvrtc_builtin_header.h", "/triton/language/", "/torch/include/")


@functools.cache
def is_library_file(path: str) -> bool:
    folders = (*headers.nvidia_folders(), str(headers.OWN_FOLDER), "/usr/include/", "/usr/lib/gcc/")
    if path.startswith(folders) or any(mark in path for mark in _LIBRARY_MARKS):
        return True
    toolkits = (folder for folder in Path(path).parents if folder.name == "include")
    return any(os.path.exists(folder / "cuda_runtime.h") for folder in toolkits)


class Sources:
    """The sites and counters of one kernel, numbered as its functions are translated."""

    def __init__(self, module: Module) -> None:
        self._user_files = {
            number: path for number, path in module.files.items() if not is_library_file(path)
        }
        self._sites: dict[Position, int] = {}
        self._counter_count = 0
        self._line_counters: dict[tuple[str, int], set[int]] = defaultdict(set)
        self._branches: list[tuple[str, int, int]] = []
        self.compared: set[int] = set()

    def user_position(self, location: Location | None) -> Position | None:
        """The innermost position outside library headers that this code was inlined from."""
        while location and not (location.file in self._user_files and location.line):
            location = location.inlined_at
        return location and (self._user_files[location.file], location.line, location.column)

    def is_in_library(self, location: Location | None) -> bool:
        return location is not None and location.file not in self._user_files

    def swap_positions(self, function: Function) -> set[Position | None]:
        """Those of its compare-and-swaps. In a library's function of a -G build, that is None."""
        positions = {
            self.user_position(each.location)
            for each in function.body or ()
            if isinstance(each, Instruction)
            and (".cas." in each.form or "AtomicCAS" in each.operand_text)
        }
        return positions if self._user_files and not function.is_entry else positions - {None}

    def site(self, position: Position, untested: bool = False) -> int:
        """Unrolled and duplicated copies of an instruction are one site.

        A position has two. The odd one is for an access whose value nothing tests.
        """
        if len(self._sites) == _MAX_SITES:
            raise unsupported(f"more than {_MAX_SITES} accesses to memory in one kernel")
        return 2 * self._sites.setdefault(position, len(self._sites)) + untested

    def new_counter(self) -> int:
        self._counter_count += 1
        return self._counter_count - 1

    def count_line(self, position: Position, counter: int) -> None:
        self._line_counters[position[:2]].add(counter)

    def count_branch(self, position: Position) -> int:
        """The first of two counters."""
        self._branches.append((*position[:2], self._counter_count))
        self._counter_count += 2
        return self._counter_count - 2

    def describe(self, manifest: Manifest) -> None:
        manifest.sites = [position[:2] for position in self._sites for _ in range(2)]
        manifest.counter_count = self._counter_count
        manifest.counted_lines = [(*line, sorted(c)) for line, c in self._line_counters.items()]
        manifest.counted_branches = self._branches
        manifest.compared = sorted(self.compared)
