"""Loading and launching kernels on a GPU, with as little host time as Python allows."""

import ctypes
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import cupy
from cupy.cuda import driver, runtime

from kernelvet.backends import watchdog
from kernelvet.compiler.nvrtc import compile_cubin
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.model.launch import Launch, Source, refuse_launch

_MAX_PARAMETER_BYTES = 32764
_PARAMETER_POINTER, _PARAMETER_SIZE, _END = 1, 2, 0  # CU_LAUNCH_PARAM_*
_REFUSALS = (1, 701)  # CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES


@dataclass(frozen=True, slots=True)
class _Function:
    module: object  # unloaded once it is dropped
    handle: int
    pack: ArgumentPacker
    most_threads: int
    most_shared_bytes: int


class _ThreadState(threading.local):
    """cuLaunchKernel's `extra` argument, laid out once for each thread."""

    def __init__(self) -> None:
        runtime.free(0)  # makes the runtime's context current here, which the driver needs
        buffer = ctypes.create_string_buffer(_MAX_PARAMETER_BYTES)
        self.block = memoryview(buffer).cast("B")
        self.size = ctypes.c_size_t()
        self._extra = (ctypes.c_size_t * 5)(
            _PARAMETER_POINTER,
            ctypes.addressof(buffer),
            _PARAMETER_SIZE,
            ctypes.addressof(self.size),
            _END,
        )
        self.extra = ctypes.addressof(self._extra)


_thread = _ThreadState()


def launch_on_gpu(launch: Launch, arguments: Sequence[object], device: int, stream: int) -> None:
    if runtime.getDevice() != device:
        with cupy.cuda.Device(device):
            return launch_on_gpu(launch, arguments, device, stream)
    thread = _thread
    size = thread.size
    function = launch.loaded.get(device)
    if function is None:
        with watchdog.paused():
            function = launch.loaded[device] = _load(launch.source, device)
    block = function.pack(arguments)
    size.value = length = len(block)
    thread.block[:length] = block
    extra = thread.extra if length else 0
    try:
        geometry = (*launch.grid, *launch.block, launch.shared_bytes)
        driver.launchKernel(function.handle, *geometry, stream, 0, extra)
    except driver.CUDADriverError as error:
        if error.status not in _REFUSALS:
            raise
        refuse_launch(
            launch.source.name,
            f"the driver refused block {launch.block} with {launch.shared_bytes} bytes of dynamic "
            f"shared memory. This kernel can have {function.most_threads} threads and "
            f"{function.most_shared_bytes} bytes",
        )
    return None


def _load(source: Source, device: int) -> _Function:
    properties = cupy.cuda.Device(device)
    compiled = compile_cubin(source, properties.compute_capability)
    module = cupy.cuda.Module()
    module.load(compiled.code)
    handle = module.get_function(compiled.entry).ptr
    static_bytes = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
    dynamic_bytes = properties.attributes["MaxSharedMemoryPerBlockOptin"] - static_bytes
    # Without this a launch can have only 48 KB.
    driver.funcSetAttribute(
        handle, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes
    )
    threads = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle)
    packer = ArgumentPacker(source.name, compiled.parameters)
    return _Function(module, handle, packer, threads, dynamic_bytes)
