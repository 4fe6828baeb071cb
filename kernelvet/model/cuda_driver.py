"""The CUDA driver API, through ctypes, so that no package ties us to one version of CUDA."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

OUT_OF_MEMORY = 2  # CUDA_ERROR_OUT_OF_MEMORY
# CUdevice_attribute
MULTIPROCESSOR_COUNT, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 16, 97
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class DriverError(RuntimeError):
    """A call to the driver failed. `status` is its CUresult."""

    def __init__(self, call: str, status: int) -> None:
        super().__init__(call, status)
        self.call, self.status = call, status

    def __str__(self) -> str:
        name = ctypes.c_char_p()
        library().cuGetErrorName(self.status, ctypes.byref(name))
        return f"{self.call} gave {name.value.decode() if name.value else self.status}"


@functools.cache
def library() -> ctypes.CDLL:
    """Raises OSError if there is no driver."""
    return ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: Any) -> None:
    """Each integer goes as 64 bits, which a narrower parameter reads rightly too."""
    words = [ctypes.c_uint64(a) if hasattr(a, "__index__") else a for a in arguments]
    if status := getattr(library(), name)(*words):
        raise DriverError(name, status)


def query(name: str, *arguments: Any) -> int:
    """The handle, size or count that a call returns through its first parameter."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


def device_attribute(device: int, attribute: int) -> int:
    return query("cuDeviceGetAttribute", attribute, device)


def capability(device: int) -> int:
    """90 for sm_90."""
    major, minor = (device_attribute(device, a) for a in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
    return 10 * major + minor


@functools.cache
def primary_context(device: int) -> int:
    """The one that the CUDA runtime uses. It is never released, since it holds our modules."""
    call("cuInit", 0)
    return query("cuDevicePrimaryCtxRetain", device)


def current_device() -> int | None:
    """None in a thread that has no context yet."""
    device = ctypes.c_int()
    return None if library().cuCtxGetDevice(ctypes.byref(device)) else device.value


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Unlike `cupy.cuda.Device`, whose exit opens a context on the GPU that was current before."""
    call("cuCtxPushCurrent_v2", primary_context(device))
    try:
        yield
    finally:
        query("cuCtxPopCurrent_v2")
