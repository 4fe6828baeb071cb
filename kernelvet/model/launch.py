"""One kernel with its grid and block, held to CUDA's limits."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from kernelvet.model.architecture import (
    MAX_BLOCK,
    MAX_CLUSTER_BLOCKS,
    MAX_GRID,
    MAX_THREADS,
    max_threads,
)
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.module import Function, Source

Dim3: TypeAlias = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Launch:
    """A kernel and its execution configuration: all of a launch but the arguments."""

    function: Function
    grid: Dim3
    block: Dim3
    shared_bytes: int  # dynamic
    cooperative: bool = False
    cluster: Dim3 | None = None  # a kernel may also declare its own

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def source(self) -> Source:
        if self.function.source is None:
            raise CannotCheck(f"{self.name} comes already compiled, with no CUDA source")
        return self.function.source

    @property
    def ptx(self) -> str:
        return self.function.module.ptx_of(self.function)

    @property
    def has_debug_build(self) -> bool:
        return self.function.module.has_debug_build

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def configuration(self) -> tuple[object, ...]:
        """Coarse, so that a launcher has few of them, and a new one is worth a fuzzer's notice."""
        sizes = [size.bit_length() // 4 + (size > 1) for size in (*self.grid, *self.block)]
        source = self.function.source
        return self.name, source.options if source else (), *sizes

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


def checked_cluster(name: str, grid: Dim3, cluster: Any) -> Dim3 | None:
    """The blocks of a cluster along each axis, or an `invalid-launch` fault."""
    if cluster is None:
        return None
    sizes = _dim3(name, "cluster", cluster, MAX_GRID)
    if math.prod(sizes) > MAX_CLUSTER_BLOCKS:
        refuse_launch(name, f"cluster {sizes} has more than {MAX_CLUSTER_BLOCKS} blocks")
    if any(map(operator.mod, grid, sizes)):
        refuse_launch(name, f"grid {grid} is not whole clusters of {sizes}")
    return sizes


def check_resources(launch: Launch, registers: int, static_shared_bytes: int) -> None:
    """Refuses a launch that a GPU of the module's architecture has too little for."""
    architecture = launch.function.module.architecture
    threads, shared_bytes = math.prod(launch.block), static_shared_bytes + launch.shared_bytes
    if threads > max_threads(registers):
        refuse_launch(
            launch.name,
            f"a block has {threads} threads, and with {registers} registers each the limit is "
            f"{max_threads(registers)}. Use fewer threads, or __launch_bounds__({threads})",
        )
    if shared_bytes > architecture.max_shared_bytes:
        refuse_launch(
            launch.name,
            f"a block has {static_shared_bytes} bytes of static and {launch.shared_bytes} of "
            f"dynamic shared memory, and {architecture} allows {architecture.max_shared_bytes}",
        )
    if launch.cluster and math.prod(launch.cluster) > 1 and architecture.capability < 90:
        refuse_launch(launch.name, f"a cluster needs sm_90, and this is {architecture}")
    if launch.cooperative:
        occupancy = architecture.occupancy(threads, registers, shared_bytes)
        check_residency(launch, occupancy, architecture.multiprocessors)


def check_residency(launch: Launch, occupancy: int, multiprocessors: int) -> None:
    """All the blocks of a cooperative launch must be on the GPU at once."""
    if launch.blocks > occupancy * multiprocessors:
        refuse_launch(
            launch.name,
            f"a cooperative launch has {launch.blocks} blocks, and {occupancy * multiprocessors} "
            f"can be resident: {occupancy} on each of {multiprocessors} multiprocessors",
        )


def _dim3(name: str, what: str, given: Any, limits: Dim3) -> Dim3:
    only = given[0] if type(given) is tuple and len(given) == 1 else given
    if type(only) is int and 1 <= only <= limits[0]:  # the usual case, and 5% of a small one's time
        return only, 1, 1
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
