"""Triton's compiler: off the clock, held to a size, and keeping its PTX for the emulator."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any

from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime.errors import PTXASError
from triton.runtime.jit import JITFunction

from kernelvet.backends import watchdog
from kernelvet.compiler.cache import TRITON, cache_folder
from kernelvet.harness.patching import patched
from kernelvet.library import current
from kernelvet.model.architecture import emulated_architecture
from kernelvet.model.errors import CompileError, TooLarge

# A block that grows with the case soon takes minutes to compile. A thread has 255 registers.
MOST_ELEMENTS_A_THREAD = 256

_TENSOR_TYPE = re.compile(r"tensor<((?:\d+x)+)")
_compile = JITFunction._do_compile
_make_ttgir = CUDABackend.make_ttgir
_make_cubin = CUDABackend.make_cubin
_too_large: dict[tuple[int, str], str] = {}


class PtxasRefusal(CompileError, PTXASError):  # type: ignore[misc]
    """No verdict, as for CUDA source, and still the error that an autotuner skips."""

    def __init__(self, message: str) -> None:
        self.args = (message,)

    __str__ = CompileError.__str__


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
        except PTXASError as error:
            errors = "\n".join(re.findall(r"^ptxas .*(?:error|fatal).*", str(error), re.MULTILINE))
            raise PtxasRefusal(f"{kernel.__name__} does not compile:\n{errors or error}") from None


def _make_ttgir_if_small(module: Any, metadata: Any, options: Any, capability: int) -> Any:
    shapes = set(_TENSOR_TYPE.findall(str(module)))
    largest = max((math.prod(map(int, shape.split("x")[:-1])) for shape in shapes), default=0)
    if current.case and largest > MOST_ELEMENTS_A_THREAD * options.num_warps * options.warp_size:
        raise TooLarge(f"a block of {largest:,} elements over {options.num_warps} warps")
    return _make_ttgir(module, metadata, options, capability)


@contextmanager
def _to_ptx(kernel: Any) -> Iterator[None]:
    """The PTX goes ahead of the cubin, under a cache key that no real compilation has."""
    # Triton's own key omits the file that lines name.
    key = f"PTX and cubin of {kernel.fn.__code__.co_filename} for {emulated_architecture()}"
    with (
        knobs.cache.scope(),
        knobs.compilation.scope(),
        patched(CUDABackend, hash=lambda _: key, make_cubin=_ptx_and_cubin),
    ):
        knobs.cache.dir = str(cache_folder() / TRITON)
        knobs.compilation.disable_line_info = False
        yield


def _ptx_and_cubin(backend: Any, ptx: str, *rest: Any) -> bytes:
    with redirect_stdout(io.StringIO()):  # on an error, Triton prints the whole PTX
        return b"\0".join((ptx.encode(), _make_cubin(backend, ptx, *rest)))
