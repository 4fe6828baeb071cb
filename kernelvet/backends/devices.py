"""The places on this machine, and the back end for each."""

import functools
import sys
from importlib import metadata
from pkgutil import resolve_name

from kernelvet.backends.base import Backend
from kernelvet.compiler import libnvrtc
from kernelvet.compiler.toolkit import VARIABLE, toolkit
from kernelvet.model import cuda_driver
from kernelvet.model.errors import CannotCheck
from kernelvet.model.place import CPU, Place, gpu_place

ENTRY_POINT_GROUP = "kernelvet.backends"

_OWN = {
    "cpu": "kernelvet.backends.host:HostBackend",
    "cuda": "kernelvet.backends.cuda:CudaBackend",
}
_NO_GPU = (34, 100)  # CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE
_OLDEST_CUDA = 12
_ALWAYS_COMPILED = (75, 80, 86, 89, 90)  # by any NVRTC that we use, so none need be loaded to ask


def gpu_count() -> int:
    """How many CUDA GPUs kernelvet can use."""
    return _survey()[0]


def why_no_gpu() -> str | None:
    """If this machine has a GPU, or a driver, that kernelvet cannot use."""
    return _survey()[1]


@functools.cache
def _survey() -> tuple[int, str | None]:
    try:
        cuda_driver.call("cuInit", 0)
        count = cuda_driver.query("cuDeviceGetCount")
        reason = count and (_driver_problem() or _card_problem(0))
    except OSError:
        return 0, None
    except cuda_driver.DriverError as error:
        return 0, None if error.status in _NO_GPU else f"its driver fails: {error}"
    return (0, reason) if reason else (count, None)


def _driver_problem() -> str | None:
    major, minor = divmod(cuda_driver.query("cuDriverGetVersion") // 10, 100)
    has = f"its driver is for CUDA {major}.{minor}"
    if major < _OLDEST_CUDA:
        return f"{has}, and kernelvet needs {_OLDEST_CUDA}.0 or later"
    if major < toolkit().major:
        return f"{has}, and kernels are compiled by CUDA {toolkit().major} (set {VARIABLE}={major})"
    return None


def _card_problem(device: int) -> str | None:
    capability = gpu_capability(device)
    if capability in _ALWAYS_COMPILED or capability in libnvrtc.capabilities():
        return None
    remedy = (
        f"set {VARIABLE}=12" if capability < _ALWAYS_COMPILED[0] else "install kernelvet[cuda13]"
    )
    return f"it is sm_{capability}, which this NVRTC of CUDA {toolkit().major} lacks ({remedy})"


@functools.cache
def gpu_capability(index: int) -> int:
    """90 for sm_90."""
    return cuda_driver.capability(index)


@functools.cache
def custom_backends() -> dict[str, str]:
    """Each custom device type, with the path of its class. The emulator needs no installation."""
    installed = {
        point.name: point.value for point in metadata.entry_points(group=ENTRY_POINT_GROUP)
    }
    return {"emulator": "kernelvet.backends.emulated:EmulatorBackend"} | installed


def parse_place(text: str) -> Place:
    if text == "auto":
        text = _best_place()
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
        reason: str | None = why_no_gpu() or f"this machine has {found} CUDA GPU"
    else:
        reason = _card_problem(index)
    if reason:
        raise CannotCheck(
            f"cannot use cuda:{index}: {reason}. The emulator needs no GPU: --place emulator"
        )
    return gpu_place(index)


@functools.cache
def _best_place() -> str:
    if reason := why_no_gpu():
        print(f"kernelvet: using the emulator, not the GPU: {reason}", file=sys.stderr)
    return "cuda" if gpu_count() else "emulator"


def open_backend(place: Place) -> Backend:
    path = custom_backends()[place.device_type] if place.kind == "custom" else _OWN[place.kind]
    backend: Backend = resolve_name(path)(place)
    return backend
