"""What the ops share in planning a launch: its shape, and its widest accesses."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

import kernelvet as kv
from kernelvet.ops.alignment import CHUNK, ceil_div, even_share, round_up
from kernelvet.ops.fast_division import divider, pack_indices

THREADS = 256
MAX_GRID_YZ = 65535
PLANS_KEPT = 4096

Dim3 = tuple[int, int, int]
Result = tuple[tuple[int, ...], np.dtype[Any]]  # a shape and a dtype, as array_function wants


@dataclass(frozen=True)
class Launch:
    """One launch, less its tensors: `constants` are the arguments that follow them."""

    source: Path
    kernel: str
    grid: Dim3 | int
    block: Dim3 | int
    constants: tuple[bytes | int, ...]
    shared_bytes: int = 0

    def __call__(self, *tensors: kv.Tensor | None) -> None:
        self.bound(*tensors, *self.constants)

    @cached_property
    def bound(self) -> Callable[..., None]:
        """The kernel with its grid, ready to take every argument."""
        return _kernel(self.source, self.kernel).bind(self.grid, self.block, self.shared_bytes)


@cache
def _kernel(source: Path, name: str) -> kv.Kernel:
    return kv.Kernel(source, name)


def grid_and_block(
    x: int, y: int, z: int = 1, *, widest: int = THREADS, threads: int = THREADS
) -> tuple[Dim3, Dim3]:
    """A thread for each (x, y, z), as far as the grid allows: see include/grid.cuh."""
    widest = min(widest, threads)
    width = min(x, widest)
    if x > widest:  # blocks of whole warps, and the last of them nearly full
        width = min(widest, 32 * ceil_div(x, 32 * ceil_div(x, widest)))
    height = even_share(y, threads // width)
    depth = min(z, threads // (width * height), 64)
    rows, layers = (min(ceil_div(n, per), MAX_GRID_YZ) for n, per in ((y, height), (z, depth)))
    return (ceil_div(x, width), rows, layers), (width, height, depth)


@dataclass(frozen=True)
class Tiles:
    """The host's half of include/tiles.cuh."""

    grid: Dim3
    block: Dim3
    height: int
    struct: bytes

    @classmethod
    def over(
        cls,
        columns: int,
        lines: int,
        *,
        depth: int,
        turns: int,
        widest: int,
        threads: int = THREADS,
    ) -> "Tiles":
        """A thread takes `depth` lines at a time, up to `turns` times."""
        steps = ceil_div(lines, depth)
        widest = max(widest, threads // steps)
        # Neighbouring tiles should not share a sector.
        width = min(columns, round_up(even_share(columns, widest), 8), threads)
        rows = even_share(steps, threads // width)
        share = depth * even_share(ceil_div(steps, rows), turns)
        across, height = ceil_div(columns, width), rows * share
        struct = pack_indices([*divider(across), height, share])
        return cls((across * ceil_div(lines, height), 1, 1), (width, rows, 1), height, struct)


def layout_of(x: kv.Tensor) -> kv.Layout:
    """All that a plan may depend on. The offset counts from the last 16-byte boundary."""
    return kv.Layout(x.shape, x.strides, x.ptr % CHUNK // x.dtype.itemsize)


def aligned_run(layout: kv.Layout, axes: Iterable[int], most: int) -> int:
    """How many elements, up to `most`, always make an aligned access along `axes`, inner first."""
    strides = {a: stride for a, stride in enumerate(layout.strides) if layout.shape[a] > 1}
    run = 1
    for axis in axes:
        if strides.get(axis, run) != run:
            break
        strides.pop(axis, None)
        run *= layout.shape[axis]
    return math.gcd(most, run, layout.offset, *strides.values())
