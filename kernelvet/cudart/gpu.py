"""Host code on a real GPU: its calls go to NVIDIA's runtime, and only launches are watched."""

import ctypes
import functools
import os
from collections.abc import Sequence
from typing import Any

from kernelvet.backends.cuda_launch import launch_config
from kernelvet.cudart.api.execution import (
    MAX_DYNAMIC_SHARED_BYTES,
    NON_PORTABLE_CLUSTER_SIZE,
    Dim3,
    LaunchConfig,
)
from kernelvet.cudart.binary import elf, mangling
from kernelvet.cudart.runtime import lacking, real_runtime, serve
from kernelvet.cudart.session import session
from kernelvet.library import current
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Launch, refuse_launch
from kernelvet.model.module import Function, Module

# Any other error of a launch is left over from an earlier kernel, and is the back end's to report.
_REFUSALS = (1, 9, 400, 701, 720, 912)
_CANNOT_RUN = (35, 100, 200, 209, 218, 222)  # the driver, or the code, is not for this GPU
_WORD = ctypes.c_uint64
_LAUNCH = (_WORD, Dim3, Dim3, _WORD, _WORD, _WORD)


@functools.cache
def _runtime() -> ctypes.CDLL:
    return elf.load_file(str(real_runtime()), os.RTLD_LOCAL)


@functools.cache
def _real(name: str, *types: type, result: type = ctypes.c_int) -> Any:
    return ctypes.CFUNCTYPE(result, *types)((name, _runtime()))


def load_runtime() -> None:
    """For a binary that needs libcudart by its name."""
    _runtime()


def address_of(name: str) -> int:
    """What C++ calls for this function."""
    if not hasattr(_runtime(), name):
        return serve(name, lacking(name))

    def launch_kernel(
        kernel: int, grid: Dim3, block: Dim3, arguments: int, shared_bytes: int, stream: int
    ) -> int:
        code = _real(name, *_LAUNCH)(kernel, grid, block, arguments, shared_bytes, stream)
        return _watch(name, kernel, LaunchConfig(grid, block, shared_bytes), code)

    def launch_with_attributes(config: int, kernel: int, arguments: int) -> int:
        code = _real(name, _WORD, _WORD, _WORD)(config, kernel, arguments)
        return _watch(name, kernel, LaunchConfig.from_address(config), code)

    def read_last_error() -> int:
        session().unchecked = None
        return int(_real(name)())

    watchers: dict[str, Any] = {
        "__cudaLaunchKernel": launch_kernel,
        "cudaLaunchKernel": launch_kernel,
        "cudaLaunchCooperativeKernel": launch_kernel,
        "cudaLaunchKernelExC": launch_with_attributes,
        "cudaGetLastError": read_last_error,
        "cudaPeekAtLastError": read_last_error,
    }
    if watcher := watchers.get(name.removesuffix("_ptsz")):
        return serve(name, watcher)
    return ctypes.cast(_runtime()[name], ctypes.c_void_p).value or 0


@functools.cache
def _function(kernel: int) -> Function:
    """Only its name: NVIDIA's runtime has its code."""
    symbol = ctypes.c_char_p()
    _real("cudaFuncGetName", ctypes.c_void_p, _WORD)(ctypes.byref(symbol), kernel)
    entry = (symbol.value or b"a kernel").decode()
    return Module().function(entry, (), name=mangling.split_signature(entry)[0])


def _error_name(code: int) -> str:
    return str(_real("cudaGetErrorName", ctypes.c_int, result=ctypes.c_char_p)(code).decode())


def _refusal(config: LaunchConfig, code: int) -> str:
    return (
        f"CUDA refused grid {config.grid.sizes} and block {config.block.sizes}, with "
        f"{config.shared_bytes} bytes of dynamic shared memory, with {_error_name(code)}"
    )


def _watch(call: str, kernel: int, config: LaunchConfig, code: int) -> int:
    now, function = session(), _function(kernel)
    if code in _REFUSALS:
        reason = f"{function.name}: {_refusal(config, code)}"
        now.note(reason)
        now.launch_refused(reason, is_error_returned=not call.startswith("__"))
    elif code in _CANNOT_RUN:
        raise CannotCheck(f"{function.name} cannot run on this GPU: {_error_name(code)}")
    elif not code:
        now.work_accepted()
        _count(Launch(function, config.grid.sizes, config.block.sizes, config.shared_bytes))
    return code


def _count(launch: Launch) -> None:
    if count := getattr(session().workspace, "count", None):
        count(launch)


def begin_call(name: str, *, sees_launches: bool) -> None:
    """A .so file calls NVIDIA's runtime directly, so a call into one counts as one launch."""
    if current.case is not None:
        _runtime().cudaGetLastError()  # an earlier case's is not this one's fault
    if not sees_launches:
        _count(Launch(Module().function(name, ()), (1, 1, 1), (1, 1, 1), 0))


def launch_stub(stub: int, launch: Launch, packed: Sequence[bytes], stream: int) -> None:
    """As kv.Kernel launches: any shared memory and cluster are allowed, and a refusal is raised."""
    allow = functools.partial(_runtime().cudaFuncSetAttribute, _WORD(stub))
    if launch.shared_bytes > 0:
        allow(MAX_DYNAMIC_SHARED_BYTES, launch.shared_bytes)
    if launch.cluster:
        allow(NON_PORTABLE_CLUSTER_SIZE, 1)
    geometry = *launch.grid, *launch.block, launch.shared_bytes
    content = launch_config(geometry, stream, launch.cooperative, launch.cluster)
    name, config = "cudaLaunchKernelExC", LaunchConfig.from_buffer(content)
    arguments = (ctypes.c_char_p * len(packed))(*packed)
    if (code := getattr(_runtime(), name)(content, _WORD(stub), arguments)) in _REFUSALS:
        _runtime().cudaGetLastError()
        refuse_launch(_function(stub).name, _refusal(config, code))
    _watch(name, stub, config, code)
