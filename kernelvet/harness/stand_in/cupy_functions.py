"""CuPy's namespace on the emulator.

CuPy links the CUDA runtime statically, so it is met in Python: each of its functions becomes
numpy's of the same name.
"""

import functools
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cupy
import numpy as np

from kernelvet.frameworks import numpy_arrays
from kernelvet.harness.patching import patched, returning
from kernelvet.harness.stand_in.cupy_arrays import DeviceArray, poisoned
from kernelvet.harness.stand_in.cupy_kernels import RawKernel, RawModule
from kernelvet.harness.stand_in.cupy_streams import Device, Stream
from kernelvet.harness.stand_in.launching import refuse
from kernelvet.model.errors import CannotCheck

_MODULES = (
    (cupy, np),
    (cupy.fft, np.fft),
    (cupy.lib.stride_tricks, np.lib.stride_tricks),
    (cupy.linalg, np.linalg),
    (cupy.random, np.random),
)
_UPLOADING = ("asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "require")


def _on_device(result: Any) -> Any:
    if isinstance(result, np.ndarray | np.generic) and not isinstance(result, DeviceArray):
        return np.asarray(result).view(DeviceArray)
    return type(result)(map(_on_device, result)) if type(result) in (tuple, list) else result


def _on_emulator(numpys: Any, name: str) -> Callable[..., Any]:
    @functools.wraps(getattr(numpys, name))
    def call(*args: Any, **kwargs: Any) -> Any:
        first = next(iter(args), None)
        if hasattr(first, "__dlpack__") and not isinstance(first, np.ndarray):
            refuse(CannotCheck(f"on the emulator, cupy.{name} takes no other library's array"))
        if name in _UPLOADING and not isinstance(first, DeviceArray):
            args = np.array(first), *args[1:]
        kwargs.pop("blocking", None)
        dtype = kwargs.pop("dtype", None) if numpys is np.random else None
        result = getattr(numpys, name)(*args, **kwargs)
        if name.startswith("empty"):
            result = poisoned(result)
        return _on_device(np.asarray(result, dtype) if dtype else result)

    return call


@functools.cache
def _functions(theirs: Any, numpys: Any) -> dict[str, Any]:
    """A ufunc keeps its arguments' class by itself."""
    functions = {}
    for name, value in vars(theirs).items():
        function = vars(numpys).get(name)
        if callable(function) and function is not value and not isinstance(function, type):
            is_ufunc = isinstance(function, np.ufunc)
            functions[name] = function if is_ufunc else _on_emulator(numpys, name)
    return {name: function for name, function in functions.items() if not name.startswith("_")}


def _as_numpy(array: Any, *args: Any, **kwargs: Any) -> Any:
    return array.get(*args, **kwargs) if isinstance(array, DeviceArray) else np.asarray(array)


def _array_module(*arrays: Any) -> Any:
    return cupy if any(isinstance(array, DeviceArray) for array in arrays) else np


def _like(result: Any, like: Any) -> Any:
    """The result of an array function."""
    return result.view(DeviceArray) if isinstance(like, DeviceArray) else result


class _Stream(Stream):
    null = Stream()


@contextmanager
def showing_gpu() -> Iterator[None]:
    own: dict[str, Any] = {"RawKernel": RawKernel, "RawModule": RawModule, "ndarray": DeviceArray}
    own |= {
        "asnumpy": _as_numpy,
        "get_array_module": _array_module,
        "is_available": returning(True),
    }
    with ExitStack() as stack:
        for change in (
            *(patched(theirs, **_functions(theirs, numpys)) for theirs, numpys in _MODULES),
            patched(cupy, **own),
            patched(cupy.cuda, Device=Device, Event=Stream, Stream=_Stream),
            patched(cupy.cuda, get_current_stream=_Stream, is_available=returning(True)),
            patched(cupy.cuda.runtime, deviceSynchronize=returning(None)),
            patched(cupy.cuda.runtime, getDevice=returning(0), getDeviceCount=returning(1)),
            patched(numpy_arrays.ADAPTER, hand_back=_like),
        ):
            stack.enter_context(change)
        yield


def as_gap(error: Exception) -> CannotCheck | None:
    """What is left of CuPy's own code needs a real GPU."""
    scopes = [frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = {str(scope.get("__name__")).partition(".")[0] for scope in scopes}
    if packages.isdisjoint({"cupy", "cupyx", "cupy_backends"}):
        return None
    return CannotCheck(f"the op uses a part of CuPy that needs a real GPU: {error}")
