"""The places on this machine, and the back end for each."""

import ctypes
import functools
from importlib import metadata
from pkgutil import resolve_name

from kernelvet.backends.base import Backend
from kernelvet.model.errors import CannotCheck
from kernelvet.model.place import CPU, Place, gpu_place

ENTRY_POINT_GROUP = "kernelvet.backends"

_OWN = {
    "cpu": "kernelvet.backends.host:HostBackend",
    "cuda": "kernelvet.backends.cuda:CudaBackend",
}


@functools.cache
def gpu_count() -> int:
    """Asks the driver itself, because importing CuPy takes most of a second."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


@functools.cache
def gpu_capability(index: int) -> int:
    """90 for sm_90."""
    driver, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    major, minor = ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
    return 10 * major.value + minor.value


@functools.cache
def custom_backends() -> dict[str, str]:
    """Each custom device type, with the path of its class. The emulator needs no installation."""
    installed = {
        point.name: point.value for point in metadata.entry_points(group=ENTRY_POINT_GROUP)
    }
    return {"emulator": "kernelvet.backends.emulated:EmulatorBackend"} | installed


def parse_place(text: str) -> Place:
    if text == "auto":
        text = "cuda" if gpu_count() else "emulator"
    device_type, colon, number = text.partition(":")
    known = device_type in _OWN or device_type in custom_backends()
    if not known or (colon and not number.isdecimal()):
        names = ", ".join(["auto", "cuda:N", "cpu", *custom_backends()])
        raise CannotCheck(f"unknown place {text!r}: use one of {names}")
    index = int(number or 0)
    if device_type == "cpu":
        return CPU
    if device_type != "cuda":
        return Place("custom", device_type, index)
    if index >= gpu_count():
        found = f"only {gpu_count()}" if gpu_count() else "no"
        raise CannotCheck(
            f"cannot use cuda:{index}: this machine has {found} CUDA GPU. "
            "The emulator needs none: --place emulator"
        )
    return gpu_place(index)


def open_backend(place: Place) -> Backend:
    path = custom_backends()[place.device_type] if place.kind == "custom" else _OWN[place.kind]
    backend: Backend = resolve_name(path)(place)
    return backend
