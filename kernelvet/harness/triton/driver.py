"""A Triton driver whose GPU is the emulator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch._library import triton as torch_triton
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.jit import JITFunction

from kernelvet.compiler.cubin import register_count
from kernelvet.cudart.runtime import ARCHITECTURE
from kernelvet.emulator.tensor_maps import encode_tensor_map
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in.tensors import GPU
from kernelvet.harness.triton.compiling import compile_kernel
from kernelvet.harness.triton.launcher import EmulatedLauncher, emulated_module
from kernelvet.model.architecture import REGISTERS, WARP, max_threads
from kernelvet.model.tensor_map import ElementType, TiledMap


class _Driver:
    launcher_cls = EmulatedLauncher

    def __init__(self) -> None:
        self.utils = self

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", ARCHITECTURE.capability, WARP)

    def get_active_torch_device(self) -> Any:
        return GPU

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(ARCHITECTURE.capability, 10)

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": ARCHITECTURE.max_shared_bytes,
            "max_num_regs": REGISTERS,
            "multiprocessor_count": torch.cuda.get_device_properties(GPU).multi_processor_count,
            "warpSize": WARP,
        }

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _run_once

    def load_binary(
        self, name: str, both: bytes, shared_bytes: int, device: int
    ) -> tuple[Any, ...]:
        """A module, a function, its registers, its spills and its most threads."""
        ptx, _, cubin = both.partition(b"\0")
        registers = register_count(cubin, name)
        return name, emulated_module(ptx.decode(), cubin), registers, 0, max_threads(registers)

    def fill_tma_descriptor_tiled(
        self,
        address: int,
        swizzle: int,
        itemsize: int,
        element_type: int,
        box: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[int],
        fill: int,
    ) -> bytes:
        tiled = TiledMap(
            ElementType(element_type),
            address,
            tuple(reversed(shape)),
            tuple(stride * itemsize for stride in reversed(strides[:-1])),
            tuple(reversed(box)),
            (1,) * len(box),
            swizzle=swizzle,
            fill=fill,
        )
        if refusal := tiled.refusal():  # in Triton's own words
            raise RuntimeError(f"Failed to create tensor map descriptor: {refusal}")
        return encode_tensor_map(tiled)

    fill_tma_descriptor = fill_tma_descriptor_tiled  # its name in Triton 3.6

    def unload_module(self, module: object) -> None:
        pass


def _run_once(launch: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
    """Outside a check, an autotuner runs each config, and then keeps the first that it can use."""
    launch()
    return [1.0] * len(quantiles)


def _compile(kernel: Any, *args: Any) -> Any:
    return compile_kernel(kernel, *args, emulated=True)


def launching_wrapped_kernels() -> AbstractContextManager[None]:
    """`torch.library.wrap_triton` then gives the kernel itself, since nothing is being traced."""
    return patched(torch_triton, wrap_triton_enabled_default=False)


@contextmanager
def emulator_as_driver() -> Iterator[None]:
    with (
        patched(driver, _active=_Driver()),
        patched(JITFunction, _do_compile=_compile),
        launching_wrapped_kernels(),
    ):
        yield
