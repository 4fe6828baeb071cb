"""The table of runtime calls, and the library with libcudart's name that leads to them.

A call is a function in `api/`, marked with `entry`. Its annotations give its C types.
"""

import ctypes
import functools
import importlib
import os
import re
import traceback
import typing
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from kernelvet.cudart.binary import elf, mangling, tools
from kernelvet.cudart.binary.backtrace import calling_line
from kernelvet.cudart.binary.jump_table import JumpTable
from kernelvet.cudart.host_threads import thread as thread
from kernelvet.cudart.session import lock, session
from kernelvet.model.architecture import emulated_architecture
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import KernelFault

SONAME = "libcudart.so.13"
VERSION = 13000
ARCHITECTURE = emulated_architecture()

F = TypeVar("F", bound=Callable[..., object])

# A plain `int` is 64 bits wide: a size, an address or a handle.
Int: TypeAlias = Annotated[int, ctypes.c_int]
IntOut: TypeAlias = Annotated[Any, ctypes.POINTER(ctypes.c_int)]
WordOut: TypeAlias = Annotated[Any, ctypes.POINTER(ctypes.c_uint64)]

_PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")  # under --default-stream per-thread
_MOST_LAUNCHES_AFTER_FAILURE = 64  # host code may be looping until a kernel sets a flag
_NOT_SUPPORTED = 801

_entries: dict[str, Callable[..., object]] = {}


class CudaError(Exception):
    """An error that CUDA would return. `name` is the enumerator without its `cudaError`."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(reason)
        self.name = f"cudaError{name}"

    @property
    def code(self) -> int:
        return int(getattr(bindings().cudaError_t, self.name))


def entry(*names: str) -> Callable[[F], F]:
    """Serves the runtime calls of these names. A function that returns None has succeeded."""

    def add(function: F) -> F:
        _entries.update(dict.fromkeys(names, function))
        return function

    return add


def put(out: Any, value: object) -> None:
    if not out:
        raise CudaError("InvalidValue", "the pointer for its result is null")
    out[0] = value


def bindings() -> Any:
    """CUDA's enumerations and structs. Imported late, since most launchers need none."""
    return importlib.import_module("cuda.bindings.runtime")


def real_runtime() -> Path:
    for wheel in metadata.distributions(name="nvidia-cuda-runtime"):
        return Path(str(wheel.locate_file(f"nvidia/cu13/lib/{SONAME}")))
    for library in tools.nvcc_home().glob(f"lib*/{SONAME}"):
        return library
    raise CannotCheck(f"host code needs {SONAME}: install kernelvet[cuda13]")


def why_not_replaceable(needed: Sequence[str]) -> str:
    """Of a binary with device code, which needs these libraries, and not the stand-in's."""
    if other := next((name for name in needed if name.startswith("libcudart")), None):
        return f"needs {other}, not {SONAME}"
    return "has the CUDA runtime linked statically, so the emulator cannot stand in for it"


@functools.cache
def install() -> None:
    """Makes the stand-in this process's libcudart. Call it before anything loads the real one."""
    if is_loaded(SONAME):
        raise CannotCheck(
            f"this process has already loaded NVIDIA's {SONAME}, so a binary that needs it cannot "
            "run on the emulator. Import kernelvet's ops first, or use another process"
        )
    symbols = elf.symbols(real_runtime().read_bytes())
    names = sorted(s.name for s in symbols if s.is_function and s.is_defined)
    JumpTable(SONAME, names, keeps_exceptions=True).load(address_of, os.RTLD_GLOBAL)


def is_loaded(soname: str) -> bool:
    try:
        ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def address_of(name: str) -> int:
    """What C++ calls for this function. If the stand-in lacks it, a call ends the check."""
    importlib.import_module("kernelvet.cudart.api")
    plain = name[:-5] if name.endswith(_PER_THREAD_SUFFIXES) else name
    return serve(name, _entries.get(plain) or lacking(name))


@functools.cache
def lacking(name: str) -> Callable[[], None]:
    def refuse() -> None:
        spelled = mangling.demangle(name)
        if re.match(r"(__)?cuda[A-Z]", name):
            reason = "which the emulator's CUDA runtime lacks. It can be checked only on a GPU"
        elif re.match(r"(cu(blas|dnn|fft|rand|solver|sparse)?|nccl|nvml)[A-Z]", name):
            reason = (
                "and NVIDIA's driver and libraries cannot run on the emulator. On a GPU, a "
                "kv.Library must name the library in its options, as in -lcublas"
            )
        else:
            reason = "which nothing defines. Add its file to the sources, or its library to options"
        raise CannotCheck(f"the host code calls {spelled}, {reason}")

    return refuse


@functools.cache
def serve(name: str, function: Callable[..., Any]) -> int:
    """The address of a C function that calls this one, and lets no exception out."""
    hints = typing.get_type_hints(function, include_extras=True)
    types = [_c_type(hint) for parameter, hint in hints.items() if parameter != "return"]
    has_own_default_stream = name.endswith(_PER_THREAD_SUFFIXES)
    is_launch = "Launch" in name

    def call(*arguments: object) -> int:
        try:
            with lock:
                caller = thread()
                caller.call, caller.has_own_default_stream = name, has_own_default_stream
                # Work goes on after a fault, so that the host code's state is sound in later cases.
                if is_launch and (now := session()).failure:
                    now.launches_after_failure += 1
                    if now.launches_after_failure > _MOST_LAUNCHES_AFTER_FAILURE:
                        raise CudaError("LaunchFailure", "an earlier launch failed")
                return function(*arguments) or 0
        except BaseException as error:
            return _code_for(name, error)

    callback = ctypes.CFUNCTYPE(ctypes.c_uint64, *types)(call)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # C++ keeps its address for ever
    return ctypes.cast(callback, ctypes.c_void_p).value or 0


def _c_type(hint: Any) -> Any:
    return ctypes.c_uint64 if hint is int else getattr(hint, "__metadata__", [hint])[0]


def _code_for(name: str, error: BaseException) -> int:
    if isinstance(error, CudaError):
        session().note(f"{name.lstrip('_')} returned {error.name}: {error}")
        thread().last_error = error.code
        return error.code
    if isinstance(error, Exception) and not isinstance(error, KernelFault | CannotCheck):
        error = CannotCheck(f"kernelvet itself failed in {name}:\n{traceback.format_exc()}")
    if isinstance(error, KernelFault) and session().failure is None:
        host_line = calling_line(in_kernel_stub=name.startswith("__cudaLaunch"))
        error = KernelFault(replace(error.finding, lines=error.finding.lines + host_line))
    session().fail(error)
    # Work in a stream seems to succeed, so that the host code returns, and does not abort.
    is_work = any(word in name for word in ("Launch", "Memcpy", "Memset", "Async"))
    return 0 if is_work else _NOT_SUPPORTED
