"""Loading and launching kernels on a GPU, with as little host time as Python allows."""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cupy
from cupy.cuda import driver, runtime

from kernelvet.backends import watchdog
from kernelvet.compiler.nvrtc import compile_cubin
from kernelvet.compiler.parameters import ArgumentPacker
from kernelvet.model.launch import Launch, Source, refuse_launch

_MAX_PARAMETER_BYTES = 32764
_POINTER_BYTES = 8
_PARAMETER_POINTER, _PARAMETER_SIZE, _END = 1, 2, 0  # CU_LAUNCH_PARAM_*
_REFUSALS = (1, 701)  # CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES


@dataclass(frozen=True, slots=True)
class _Function:
    module: object  # unloaded once it is dropped
    handle: int
    pack: ArgumentPacker
    most_threads: int
    most_shared_bytes: int


class _ParameterBlock:
    """cuLaunchKernel's `extra` argument, and the bytes that it points to."""

    def __init__(self, capacity: int) -> None:
        buffer = ctypes.create_string_buffer(capacity + -capacity % _POINTER_BYTES)
        self.bytes = memoryview(buffer).cast("B")
        self._size = ctypes.c_size_t()
        size_address = ctypes.addressof(self._size)
        fields = (_PARAMETER_POINTER, ctypes.addressof(buffer), _PARAMETER_SIZE, size_address, _END)
        self._fields = (ctypes.c_size_t * len(fields))(*fields)
        self.extra = 0

    def hold(self, content: bytes) -> None:
        self._size.value = length = len(content)
        self.bytes[:length] = content
        self.extra = ctypes.addressof(self._fields) if length else 0


class _ThreadState(threading.local):
    def __init__(self) -> None:
        runtime.free(0)  # makes the runtime's context current here, which the driver needs
        self.parameters = _ParameterBlock(_MAX_PARAMETER_BYTES)


_thread = _ThreadState()


def launch_on_gpu(launch: Launch, arguments: Sequence[object], device: int, stream: int) -> None:
    if runtime.getDevice() != device:
        with cupy.cuda.Device(device):
            return launch_on_gpu(launch, arguments, device, stream)
    parameters = _thread.parameters
    function = launch.loaded.get(device)
    if function is None:
        with watchdog.paused():
            function = launch.loaded[device] = _load(launch.source, device)
    parameters.hold(function.pack(arguments))
    try:
        geometry = (*launch.grid, *launch.block, launch.shared_bytes)
        driver.launchKernel(function.handle, *geometry, stream, 0, parameters.extra)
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


def relauncher(
    launch: Launch,
    arguments: Sequence[object],
    pointers: Sequence[tuple[int, int, int]],
    device: int,
) -> Callable[[Sequence[int], int], None]:
    """For a launch that this thread has just made: a function of new addresses and a stream.

    Each of `pointers` is an argument's position, its address's, and the bytes to add.
    """
    function = launch.loaded[device]
    content = function.pack(arguments)
    parameters = _ParameterBlock(len(content))
    parameters.hold(content)
    words = parameters.bytes.cast("Q")
    starts = [extent.start // _POINTER_BYTES for extent in function.pack.extents]
    patches = [(starts[slot], position, offset) for slot, position, offset in pointers]
    geometry = (*launch.grid, *launch.block, launch.shared_bytes)
    start = functools.partial(driver.launchKernel, function.handle, *geometry)
    is_only_device = runtime.getDeviceCount() == 1

    def relaunch(addresses: Sequence[int], stream: int) -> None:
        for word, position, offset in patches:
            words[word] = addresses[position] + offset
        if is_only_device or runtime.getDevice() == device:
            start(stream, 0, parameters.extra)
        else:
            with cupy.cuda.Device(device):
                start(stream, 0, parameters.extra)

    return relaunch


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
