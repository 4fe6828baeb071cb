"""Launching kernels on a GPU, with as little host time as Python allows."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from cupy.cuda import driver, runtime

from kernelvet.backends.compiling import compiling
from kernelvet.backends.cuda_modules import LoadedFunction, loaded_module
from kernelvet.model.contexts import on_device
from kernelvet.model.launch import Launch, check_residency, refuse_launch
from kernelvet.model.module import Function

_MAX_PARAMETER_BYTES = 32764
_POINTER_BYTES = 8
_PARAMETER_POINTER, _PARAMETER_SIZE, _END = 1, 2, 0  # CU_LAUNCH_PARAM_*
_REFUSALS = (1, 701)  # CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES

_loaded: dict[tuple[Function, int], LoadedFunction] = {}


class _ParameterBlock:
    """cuLaunchKernel's `extra` argument, and the bytes that it points to."""

    def __init__(self, capacity: int) -> None:
        buffer = ctypes.create_string_buffer(capacity + -capacity % _POINTER_BYTES)
        self.bytes = memoryview(buffer).cast("B")
        self.address = ctypes.addressof(buffer)
        self._size = ctypes.c_size_t()
        size_address = ctypes.addressof(self._size)
        fields = (_PARAMETER_POINTER, self.address, _PARAMETER_SIZE, size_address, _END)
        self._fields = (ctypes.c_size_t * len(fields))(*fields)
        self.extra = 0

    def hold(self, content: bytes) -> None:
        self._size.value = length = len(content)
        self.bytes[:length] = content
        self.extra = ctypes.addressof(self._fields) if length else 0


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.parameters = _ParameterBlock(_MAX_PARAMETER_BYTES)


_thread = _ThreadState()


def launch_on_gpu(launch: Launch, arguments: Sequence[object], device: int, stream: int) -> None:
    if runtime.getDevice() != device:
        with on_device(device):
            return launch_on_gpu(launch, arguments, device, stream)
    if not driver.ctxGetCurrent():  # in a new thread
        runtime.setDevice(device)
    function = launch.function
    loaded = _loaded.get((function, device))
    if loaded is None:
        with compiling(function.name):
            loaded = loaded_module(function.module, device).load(function)
        _loaded[function, device] = loaded
    if loaded.module.applied is not function.module.assignments:
        loaded.module.apply(arguments, stream)
    parameters = _thread.parameters
    parameters.hold(loaded.pack(arguments))
    try:
        if launch.cooperative:
            return _launch_cooperatively(launch, loaded, parameters.address, stream)
        geometry = (*launch.grid, *launch.block, launch.shared_bytes)
        driver.launchKernel(loaded.handle, *geometry, stream, 0, parameters.extra)
    except driver.CUDADriverError as error:
        if error.status not in _REFUSALS:
            raise
        _refuse(launch, loaded.handle)
    return None


def _launch_cooperatively(launch: Launch, loaded: LoadedFunction, block: int, stream: int) -> None:
    occupancy = driver.occupancyMaxActiveBlocksPerMultiprocessor(
        loaded.handle, math.prod(launch.block), launch.shared_bytes
    )
    if not occupancy:
        _refuse(launch, loaded.handle)
    check_residency(launch, occupancy, loaded.module.multiprocessors)
    addresses = [block + extent.start for extent in loaded.pack.extents]
    pointers = (ctypes.c_size_t * len(addresses))(*addresses)
    geometry = (*launch.grid, *launch.block, launch.shared_bytes)
    driver.launchCooperativeKernel(loaded.handle, *geometry, stream, ctypes.addressof(pointers))


def _refuse(launch: Launch, handle: int) -> NoReturn:
    threads, shared_bytes = (
        driver.funcGetAttribute(getattr(driver, f"CU_FUNC_ATTRIBUTE_MAX_{limit}"), handle)
        for limit in ("THREADS_PER_BLOCK", "DYNAMIC_SHARED_SIZE_BYTES")
    )
    refuse_launch(
        launch.name,
        f"the driver refused block {launch.block} with {launch.shared_bytes} bytes of dynamic "
        f"shared memory. This kernel can have {threads} threads and {shared_bytes} bytes",
    )


def can_relaunch(launch: Launch, device: int) -> bool:
    """Not if the launcher may set variables, or the kernel may move to another image."""
    return not (launch.cooperative or _loaded[launch.function, device].has_variables)


def relauncher(
    launch: Launch,
    arguments: Sequence[object],
    pointers: Sequence[tuple[int, int, int]],
    device: int,
) -> Callable[[Sequence[int], int], None]:
    """For a launch that this thread has just made: a function of new addresses and a stream.

    Each of `pointers` is an argument's position, its address's, and the bytes to add.
    """
    function = _loaded[launch.function, device]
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
            with on_device(device):
                start(stream, 0, parameters.extra)

    return relaunch
