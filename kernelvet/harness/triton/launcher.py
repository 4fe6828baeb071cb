"""A launch of a compiled Triton kernel, as a launch of ours."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.runtime import _allocation

from kernelvet.emulator.coverage import with_coverage
from kernelvet.harness.stand_in import tensors
from kernelvet.harness.stand_in.launching import launch_from_python
from kernelvet.library import current
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Launch, checked_geometry
from kernelvet.model.module import Function, Module, Parameter
from kernelvet.model.tensor_map import MAP_BYTES

_HOOK_ARGUMENTS = 4  # metadata and launch hooks, which come before the kernel's own arguments
_KINDS = {"i": "i", "u": "u", "fp": "f", "f": "f", "bf": "E"}
_SCRATCH = "*i8"
_TENSOR_MAP = "nvTmaDesc"
_INLINE_ASM = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"^\s*\.loc\s.*", re.MULTILINE)


def as_launch(metadata: Any, grid: Sequence[int], function: Function) -> Launch | None:
    """None for an empty grid, which Triton skips."""
    if 0 in grid:
        return None
    threads = metadata.num_warps * metadata.warp_size
    blocks = grid[0] * metadata.num_ctas, *grid[1:]
    geometry = checked_geometry(metadata.name, blocks, threads, metadata.shared)
    cluster = (metadata.num_ctas, 1, 1) if metadata.num_ctas > 1 else None
    return Launch(function, *geometry, metadata.launch_cooperative_grid, cluster)


@functools.cache
def function_on_gpu(compiled: Any) -> Function:
    """For a kernel that Triton itself launches."""
    return Module(compiled.asm["ptx"]).function(compiled.metadata.name)


def emulated_module(ptx: str, cubin: bytes) -> Module:
    return Module(with_coverage(_with_true_lines(ptx)), cubin, stores_replicas=True)


class EmulatedLauncher:
    """What Triton asks a driver for, once for each compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._types = tuple(source.signature.values())
        self._metadata = metadata
        self._function: Function | None = None

    def __call__(self, x: int, y: int, z: int, stream: int, module: Module, *rest: Any) -> None:
        metadata = self._metadata
        maps = iter(metadata.tensordesc_meta or ())
        typed = [*_flattened(self._types, rest[_HOOK_ARGUMENTS:], maps)]
        if self._function is None:  # the last two are global scratch memory, and the profiler's
            kinds = [*(kind for kind, _ in typed), _SCRATCH, _SCRATCH]
            self._function = module.function(metadata.name, [*map(_parameter, kinds)])
        if (launch := as_launch(metadata, (x, y, z), self._function)) is None:
            return
        nbytes = launch.blocks * metadata.global_scratch_size
        allocate = _allocation._allocator.get()
        scratch = allocate(nbytes, metadata.global_scratch_align, stream) if nbytes else None
        typed += [(_SCRATCH, scratch), (_SCRATCH, None)]
        try:
            arguments = [_argument(n, *pair) for n, pair in enumerate(typed)]
        except ValueError:
            if count := getattr(current.case, "count", None):
                count(launch)  # the op is no CPU code, though its kernel did not run
            raise
        launch_from_python(launch, arguments)


def _with_true_lines(ptx: str) -> str:
    # Newer LLVM numbers the lines of inline assembly onwards, as if they stood in the source.
    return _INLINE_ASM.sub(lambda block: _LOCATION.sub("", block[0]), ptx)


def _flattened(
    types: Iterable[Any], values: Iterable[Any], maps: Iterator[Any]
) -> Iterator[tuple[str, Any]]:
    """The type and value of each parameter that is left in the PTX."""
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flattened(kind, value, maps)
        elif kind.startswith("tensordesc"):
            yield from _descriptor(value, next(maps, None))
        elif kind != "constexpr":
            yield kind, value


def _descriptor(descriptor: Any, layout: Any) -> Iterator[tuple[str, Any]]:
    """From sm_90 on, a tensor map comes first. Before that, the descriptor's parts do."""
    rank, parts = len(descriptor.shape), make_tensordesc_arg(descriptor, layout)
    flags = len(parts) - 4 * rank - 1
    first = [_TENSOR_MAP] if layout else ["*", *["i64"] * 2 * rank, *["i1"] * flags]
    return zip([*first, *["i32"] * rank, *["i64"] * rank], parts, strict=True)


@functools.cache
def _parameter(kind: str) -> Parameter:
    if kind.startswith("*"):
        return Parameter("P", 8, 8)
    if kind == _TENSOR_MAP:
        return Parameter("V", MAP_BYTES, 64)
    letters = kind.rstrip("0123456789")
    if letters not in _KINDS:
        raise CannotCheck(f"the emulator cannot pass an argument of Triton's type {kind}")
    size = math.ceil(int(kind.removeprefix(letters)) / 8)
    return Parameter(_KINDS[letters], size, size)


def _argument(position: int, kind: str, value: Any) -> Any:
    if kind.startswith("*"):
        if isinstance(value, torch.Tensor) and not tensors.is_reachable(value):
            raise ValueError(  # in Triton's own words
                f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)"
            )
        return value.data_ptr() if hasattr(value, "data_ptr") else value
    if (parameter := _parameter(kind)).kind == "f":
        with np.errstate(over="ignore"):  # to infinity, as in Triton's own launcher
            return np.dtype(f"f{parameter.size}").type(value)
    return value
