"""Triton's compiler: off the clock, held to a size, and stopped at PTX for the emulator."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime.jit import JITFunction

from kernelvet.backends import watchdog
from kernelvet.compiler.cache import TRITON, cache_folder
from kernelvet.harness.triton.patching import patched
from kernelvet.model.errors import TooLarge

# A block that grows with the case soon takes minutes to compile. A thread has 255 registers.
MOST_ELEMENTS_A_THREAD = 256

_TENSOR_TYPE = re.compile(r"tensor<((?:\d+x)+)")
_compile = JITFunction._do_compile
_make_ttgir = CUDABackend.make_ttgir
_too_large: dict[tuple[int, str], str] = {}


def compile_kernel(kernel: Any, variant: str, *args: Any, emulated: bool) -> Any:
    if reason := _too_large.get((id(kernel), variant)):
        raise TooLarge(reason)
    with (
        watchdog.paused(),
        patched(CUDABackend, make_ttgir=staticmethod(_make_ttgir_if_small)),
        _to_ptx(kernel) if emulated else nullcontext(),
    ):
        try:
            return _compile(kernel, variant, *args)
        except TooLarge as error:
            _too_large[id(kernel), variant] = str(error)
            raise


def _make_ttgir_if_small(module: Any, metadata: Any, options: Any, capability: int) -> Any:
    shapes = set(_TENSOR_TYPE.findall(str(module)))
    largest = max((math.prod(map(int, shape.split("x")[:-1])) for shape in shapes), default=0)
    if largest > MOST_ELEMENTS_A_THREAD * options.num_warps * options.warp_size:
        raise TooLarge(f"a block of {largest:,} elements over {options.num_warps} warps")
    return _make_ttgir(module, metadata, options, capability)


@contextmanager
def _to_ptx(kernel: Any) -> Iterator[None]:
    """The PTX takes the place of the cubin, under a cache key that no real compilation has."""
    key = f"PTX of {kernel.fn.__code__.co_filename}"  # Triton's key omits the file that lines name
    with (
        knobs.cache.scope(),
        knobs.compilation.scope(),
        patched(CUDABackend, hash=lambda _: key, make_cubin=lambda _, ptx, *rest: ptx.encode()),
    ):
        knobs.cache.dir = str(cache_folder() / TRITON)
        knobs.compilation.disable_line_info = False
        yield
