"""One kernel with its grid and block, held to CUDA's limits."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from kernelvet.model.finding import Finding, KernelFault, Kind

Dim3: TypeAlias = tuple[int, int, int]

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024


@dataclass(frozen=True)
class Source:
    """One kernel in a piece of CUDA text, or in the file at a Path."""

    code: str | Path
    name: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Launch:
    source: Source
    grid: Dim3
    block: Dim3
    shared_bytes: int
    # What back ends made of `source`, shared by its launches: cheaper than hashing it each time.
    loaded: dict[object, Any] = field(repr=False, compare=False)
    has_debug_build: bool = True
    most_steps: float = math.inf  # past which the emulator gives the case up as too large

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def configuration(self) -> tuple[object, ...]:
        """Coarse, so that a launcher has few of them, and a new one is worth a fuzzer's notice."""
        sizes = [size.bit_length() // 4 + (size > 1) for size in (*self.grid, *self.block)]
        return self.source.name, self.source.options, *sizes

    @property
    def threads(self) -> int:
        return self.blocks * math.prod(self.block)


def checked_geometry(name: str, grid: Any, block: Any, shared_mem: Any) -> tuple[Dim3, Dim3, int]:
    """The launch's sizes as CUDA takes them, or an `invalid-launch` fault."""
    grid3 = _dim3(name, "grid", grid, MAX_GRID)
    block3 = _dim3(name, "block", block, MAX_BLOCK)
    if (threads := math.prod(block3)) > MAX_THREADS:
        refuse_launch(name, f"block {block3} has {threads} threads, and the limit is {MAX_THREADS}")
    if not hasattr(shared_mem, "__index__") or shared_mem < 0:
        refuse_launch(name, f"shared_mem is {shared_mem!r}, not a count of bytes")
    return grid3, block3, operator.index(shared_mem)


def _dim3(name: str, what: str, given: Any, limits: Dim3) -> Dim3:
    try:
        sizes = [operator.index(n) for n in (given if isinstance(given, Sequence) else (given,))]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        refuse_launch(name, f"{what} is {given!r}, not one to three integers")
    x, y, z = (*sizes, 1, 1)[:3]
    for axis, size, limit in zip("xyz", (x, y, z), limits, strict=True):
        if not 1 <= size <= limit:
            refuse_launch(name, f"{what} {axis} is {size}, and must be from 1 to {limit}")
    return x, y, z


def refuse_launch(name: str, reason: str) -> NoReturn:
    raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"{name}: {reason}"))
