"""A module that gives the emulator one kernel at a time.

A file of templates can hold a thousand kernels in 100 MB of PTX, and the emulator reads all that
it is given.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace

from kernelvet.model.module import Compiled, Function, Module

_ENTRY = re.compile(r"\n(?:\.(?:visible|weak) )?\.entry ([\w$]+)")  # as nvcc writes it


class SlicedModule(Module):
    """From a fat binary."""

    def build(self, function: Function, *, debug: bool = False) -> Compiled:
        whole = super().build(function, debug=debug)
        return replace(whole, ptx=without_other_kernels(whole.ptx, function.entry))

    def ptx_of(self, function: Function) -> str:
        return _without_padding(function)


@functools.cache
def _without_padding(function: Function) -> str:
    """For code that searches a kernel's text, to which millions of lines would be costly."""
    return re.sub(r"/\*[\n*]+/", "", function.module.build(function).ptx)


def without_other_kernels(ptx: str, entry: str) -> str:
    """Each line that is left keeps its number, by which a finding may name it.

    The others become a comment: a long run of blank lines makes some patterns take quadratic time.
    """
    parts, position = [], 0
    for name, start, stop, lines in _kernels(ptx):
        if name != entry:
            parts += [ptx[position:start], "\n/*", "\n*" * (lines - 1), "/"]
            position = stop
    return "".join([*parts, ptx[position:]])


@functools.lru_cache(maxsize=16)
def _kernels(ptx: str) -> list[tuple[str, int, int, int]]:
    """Each one's name, start, stop and number of lines."""
    return [
        (found[1], found.start(), stop, ptx.count("\n", found.start(), stop))
        for found in _ENTRY.finditer(ptx)
        for stop in _end_of_body(ptx, found.start())
    ]


def _end_of_body(ptx: str, position: int) -> Iterator[int]:
    """Nothing for a declaration. Inline assembly may close its own braces at a line's start."""
    if ";" in ptx[position : ptx.find("{", position)]:
        return
    depth = 0
    while (stop := ptx.find("\n}", position) + 2) > 1:
        depth += ptx.count("{", position, stop) - ptx.count("}", position, stop)
        if depth == 0:
            yield stop
            return
        position = stop
