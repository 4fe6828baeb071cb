"""Launching kernels on a GPU, with as little host time as Python allows."""

import ctypes
import functools
import math
import struct
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from kernelvet.backends.compiling import compiling
from kernelvet.backends.cuda_modules import MAX_DYNAMIC_SHARED_BYTES, LoadedFunction, loaded_module
from kernelvet.model.architecture import PORTABLE_CLUSTER_BLOCKS
from kernelvet.model.cuda_driver import DriverError, call, current_device, library, on_device, query
from kernelvet.model.launch import Launch, check_residency, refuse_launch
from kernelvet.model.module import Function
from kernelvet.model.tensor_map import MAP_BYTES, MAX_RANK, TiledMap

_MAX_PARAMETER_BYTES = 32764
_POINTER_BYTES = 8
_PARAMETER_POINTER, _PARAMETER_SIZE, _END = 1, 2, 0  # CU_LAUNCH_PARAM_*
_REFUSALS = (1, 701)  # CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
_INVALID_CLUSTER_SIZE = 912
_MAX_THREADS, _ALLOWS_LARGE_CLUSTERS = 0, 14  # CU_FUNC_ATTRIBUTE_*

_CONFIG = struct.Struct("7IQQI4x")  # CUlaunchConfig
_STREAM_WORD = 4  # in that
_ATTRIBUTE = struct.Struct("I4x3I52x")  # CUlaunchAttribute
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4  # CU_LAUNCH_ATTRIBUTE_*
_NO_L2_PROMOTION = 0

_loaded: dict[tuple[Function, int], LoadedFunction] = {}


def launch_config(
    geometry: Sequence[int], stream: int, cooperative: bool, cluster: Sequence[int] | None
) -> ctypes.Array[ctypes.c_char]:
    """A CUlaunchConfig, which is also a cudaLaunchConfig_t, and then its attributes."""
    attributes = [_ATTRIBUTE.pack(_COOPERATIVE, 1, 0, 0)] * cooperative
    attributes += [_ATTRIBUTE.pack(_CLUSTER_DIMENSION, *cluster)] if cluster else []
    config = ctypes.create_string_buffer(bytes(_CONFIG.size) + b"".join(attributes))
    first = ctypes.addressof(config) + _CONFIG.size
    _CONFIG.pack_into(config, 0, *geometry, stream, first, len(attributes))
    return config


class _Call:
    """The arguments of cuLaunchKernelEx, which ctypes passes sooner than cuLaunchKernel's."""

    def __init__(self, capacity: int) -> None:
        parameters = ctypes.create_string_buffer(capacity + -capacity % _POINTER_BYTES)
        self.parameters = memoryview(parameters).cast("B")
        self.config = (ctypes.c_char * _CONFIG.size)()
        self._size = ctypes.c_size_t()
        self._address, size_address = map(ctypes.addressof, (parameters, self._size))
        extra = (_PARAMETER_POINTER, self._address, _PARAMETER_SIZE, size_address, _END)
        self._extra = (ctypes.c_size_t * len(extra))(*extra)

    def bind(
        self, launch: Launch, loaded: LoadedFunction, content: bytes, stream: int
    ) -> Callable[[], int]:
        """A function that starts the kernel, and returns the driver's status."""
        self._size.value = length = len(content)
        self.parameters[:length] = content
        geometry = (*launch.grid, *launch.block, launch.shared_bytes)
        if launch.cooperative or launch.cluster:
            self._attributes = launch_config(geometry, stream, launch.cooperative, launch.cluster)
            self.config.raw = self._attributes.raw[: _CONFIG.size]
        else:
            _CONFIG.pack_into(self.config, 0, *geometry, stream, 0, 0)
        pointers, extra = None, self._extra if length else None
        if loaded.pack.is_over_aligned:  # ptxas pads those in its own way, which the driver knows
            addresses = [self._address + extent.start for extent in loaded.pack.extents]
            pointers, extra = (ctypes.c_size_t * len(addresses))(*addresses), None
        # ctypes passes arguments that are already converted 0.15 µs sooner.
        config, function = ctypes.byref(self.config), ctypes.c_void_p.from_param(loaded.handle)
        lists = (None if each is None else ctypes.byref(each) for each in (pointers, extra))
        return functools.partial(library().cuLaunchKernelEx, config, function, *lists)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.call = _Call(_MAX_PARAMETER_BYTES)


_thread = _ThreadState()


def launch_on_gpu(launch: Launch, arguments: Sequence[object], device: int, stream: int) -> None:
    if current_device() != device:
        with on_device(device):
            return launch_on_gpu(launch, arguments, device, stream)
    function = launch.function
    loaded = _loaded.get((function, device))
    if loaded is None:
        with compiling(function.name):
            loaded = loaded_module(function.module, device).load(function)
        _loaded[function, device] = loaded
    if loaded.module.applied is not function.module.assignments:
        loaded.module.apply(arguments, stream)
    if launch.cooperative:
        _require_residency(launch, loaded)
    if launch.cluster and math.prod(launch.cluster) > PORTABLE_CLUSTER_BLOCKS:
        call("cuFuncSetAttribute", loaded.handle, _ALLOWS_LARGE_CLUSTERS, 1)
    if status := _thread.call.bind(launch, loaded, loaded.pack(arguments), stream)():
        if status == _INVALID_CLUSTER_SIZE:
            refuse_launch(launch.name, f"the driver refused its clusters, in grid {launch.grid}")
        if status in _REFUSALS:
            _refuse(launch, loaded.handle)
        raise DriverError("cuLaunchKernelEx", status)
    return None


def _require_residency(launch: Launch, loaded: LoadedFunction) -> None:
    block = math.prod(launch.block), launch.shared_bytes
    occupancy = query("cuOccupancyMaxActiveBlocksPerMultiprocessor", loaded.handle, *block)
    if not occupancy:
        _refuse(launch, loaded.handle)
    check_residency(launch, occupancy, loaded.module.multiprocessors)


def _refuse(launch: Launch, handle: int) -> NoReturn:
    threads, shared_bytes = (
        query("cuFuncGetAttribute", limit, handle)
        for limit in (_MAX_THREADS, MAX_DYNAMIC_SHARED_BYTES)
    )
    refuse_launch(
        launch.name,
        f"the driver refused block {launch.block} with {launch.shared_bytes} bytes of dynamic "
        f"shared memory. This kernel can have {threads} threads and {shared_bytes} bytes",
    )


def encode_on_gpu(tiled: TiledMap, device: int) -> bytes:
    """The driver's own bytes for a tensor map."""
    room = ctypes.create_string_buffer(2 * MAP_BYTES)
    address = ctypes.addressof(room) + -ctypes.addressof(room) % MAP_BYTES
    extents, strides = ((ctypes.c_uint64 * MAX_RANK)(*n) for n in (tiled.extents, tiled.strides))
    box, steps = ((ctypes.c_uint32 * MAX_RANK)(*n) for n in (tiled.box, tiled.element_strides))
    tensor = tiled.element_type, len(tiled.extents), tiled.address, extents, strides
    manner = tiled.interleave, tiled.swizzle, _NO_L2_PROMOTION, tiled.fill
    with on_device(device):
        call("cuTensorMapEncodeTiled", address, *tensor, box, steps, *manner)
    return ctypes.string_at(address, MAP_BYTES)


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
    bound = _Call(len(content))
    start = bound.bind(launch, function, content, 0)
    config = memoryview(bound.config).cast("B").cast("Q")
    words = bound.parameters.cast("Q")
    starts = [extent.start // _POINTER_BYTES for extent in function.pack.extents]
    patches = [(starts[slot], position, offset) for slot, position, offset in pointers]
    is_only_device = query("cuDeviceGetCount") == 1

    # The default keeps alive the memory that `start` points to.
    def relaunch(addresses: Sequence[int], stream: int, _: _Call = bound) -> None:
        for word, position, offset in patches:
            words[word] = addresses[position] + offset
        config[_STREAM_WORD] = stream
        if (is_only_device or current_device() == device) and not start():
            return
        with on_device(device):  # this thread has another context, or none
            if status := start():
                raise DriverError("cuLaunchKernelEx", status)

    return relaunch
