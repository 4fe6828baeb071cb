"""A GPU that is not there: CPU tensors that say they are on it, and a Triton driver for it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from kernelvet.backends.devices import gpu_count
from kernelvet.compiler.cubin import register_count
from kernelvet.harness.triton.launcher import EmulatedLauncher, emulated_module
from kernelvet.harness.triton.patching import patched
from kernelvet.model.architecture import (
    MAX_STATIC_SHARED_BYTES,
    MAX_THREADS,
    REGISTERS,
    SM_80,
    WARP,
    max_threads,
)

_DEVICE = torch.device("cuda", 0)
_CAPABILITY = divmod(SM_80.capability, 10)
# Few, so that a persistent kernel goes round its loop even in a small case.
_MULTIPROCESSORS = 4

_PROPERTIES = SimpleNamespace(
    name="kernelvet emulator",
    major=_CAPABILITY[0],
    minor=_CAPABILITY[1],
    multi_processor_count=_MULTIPROCESSORS,
    warp_size=WARP,
    max_threads_per_block=MAX_THREADS,
    max_threads_per_multi_processor=SM_80.threads_per_multiprocessor,
    regs_per_multiprocessor=REGISTERS,
    shared_memory_per_block=MAX_STATIC_SHARED_BYTES,
    shared_memory_per_block_optin=SM_80.max_shared_bytes,
    shared_memory_per_multiprocessor=SM_80.shared_bytes_per_multiprocessor,
    L2_cache_size=40 << 20,
    total_memory=40 << 30,
)


class _Driver:
    launcher_cls = EmulatedLauncher

    def __init__(self) -> None:
        self.utils = self

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by device, and no real GPU may be given these."""
        return gpu_count()

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", SM_80.capability, WARP)

    def get_active_torch_device(self) -> Any:
        return _DEVICE

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return _CAPABILITY

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": SM_80.max_shared_bytes,
            "max_num_regs": REGISTERS,
            "multiprocessor_count": _MULTIPROCESSORS,
            "warpSize": WARP,
        }

    def load_binary(
        self, name: str, both: bytes, shared_bytes: int, device: int
    ) -> tuple[Any, ...]:
        """A module, a function, its registers, its spills and its most threads."""
        ptx, _, cubin = both.partition(b"\0")
        registers = register_count(cubin, name)
        return name, emulated_module(ptx.decode(), cubin), registers, 0, max_threads(registers)

    def unload_module(self, module: object) -> None:
        pass


def _on_cpu(device: Any) -> Any:
    names_a_gpu = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return "cpu" if names_a_gpu else device


def _redirected(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if (device := kwargs.get("device")) is not None:
            kwargs["device"] = "cpu" if isinstance(device, int) else _on_cpu(device)
        return function(*map(_on_cpu, args), **kwargs)

    return call


def _answer(value: object) -> Callable[..., object]:
    return lambda *args, **kwargs: value


# Replaced one by one, since a TorchFunctionMode is off inside a backward pass or a custom op.
_FACTORIES = """
    arange as_tensor asarray empty empty_like empty_strided eye full full_like linspace logspace
    ones ones_like rand rand_like randint randint_like randn randn_like randperm scalar_tensor
    tensor tril_indices triu_indices zeros zeros_like
"""
_METHODS = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros to"
_TORCH = {name: _redirected(getattr(torch, name)) for name in _FACTORIES.split()}
_TENSOR = {name: _redirected(getattr(torch.Tensor, name)) for name in _METHODS.split()} | {
    "cuda": lambda tensor, *args, **kwargs: tensor,
    "device": property(_answer(_DEVICE)),
    "get_device": _answer(_DEVICE.index),
    "is_cpu": property(_answer(False)),
    "is_cuda": property(_answer(True)),
}
_CUDA = {
    "current_device": _answer(_DEVICE.index),
    "current_stream": _answer(SimpleNamespace(cuda_stream=0, synchronize=_answer(None))),
    "device": nullcontext,
    "device_of": nullcontext,
    "get_device_capability": _answer(_CAPABILITY),
    "get_device_name": _answer(_PROPERTIES.name),
    "get_device_properties": _answer(_PROPERTIES),
    "is_bf16_supported": _answer(True),
    "set_device": _answer(None),
    "synchronize": _answer(None),
}
_DRIVER = _Driver()


@contextmanager
def stand_in_gpu() -> Iterator[None]:
    with (
        patched(driver, _active=_DRIVER),
        patched(torch, **_TORCH),
        patched(torch.Tensor, **_TENSOR),
        patched(torch.cuda, **_CUDA),
    ):
        yield
