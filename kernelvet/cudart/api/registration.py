"""The calls by which nvcc's generated code announces a file's kernels and variables.

PyTorch announces tens of thousands as it loads, so nothing is read until it is used.
"""

import ctypes
import functools
from dataclasses import dataclass

from kernelvet.backends.emulated import LOADED, EmulatedFunction
from kernelvet.cudart import heap
from kernelvet.cudart.binary import fatbin, mangling
from kernelvet.cudart.runtime import ARCHITECTURE, CudaError, WordOut, entry, put
from kernelvet.cudart.sliced_module import SlicedModule
from kernelvet.emulator import Variable
from kernelvet.emulator.coverage import with_coverage
from kernelvet.model.architecture import MAX_STATIC_SHARED_BYTES
from kernelvet.model.errors import CannotCheck
from kernelvet.model.module import Function, Module

debug_ptx: dict[str, str] = {}  # the -G builds that we made, by their optimised PTX

_functions: dict[int, tuple[int, int]] = {}  # by host stub: the fat binary, and the name's address
_variables: dict[int, tuple[int, int]] = {}  # by the host's shadow of it, likewise
_managed: dict[int, list[tuple[int, int]]] = {}  # by fat binary: the host's pointer, and the name


@dataclass(eq=False)
class Kernel:
    """A registered kernel, and what cudaFuncSetAttribute has allowed it."""

    function: Function
    loaded: EmulatedFunction  # of 0 registers if the binary has no cubin for the emulated GPU
    max_dynamic_shared_bytes: int
    allows_large_clusters: bool = False
    is_sized_by_occupancy: bool = False  # whether the host code has asked for its occupancy


@functools.cache
def _module(wrapper: int) -> Module | None:
    code = fatbin.at_address(ctypes.c_uint64.from_address(wrapper + 8).value)
    if not (ptx := fatbin.ptx_for(code, ARCHITECTURE.capability)):
        return None
    cubin, debug = fatbin.cubin_for(code, ARCHITECTURE.capability), debug_ptx.get(ptx)
    ptx = ptx if debug or ".file" not in ptx else with_coverage(ptx)
    module = SlicedModule(ptx, cubin, ARCHITECTURE, debug_ptx=(lambda: debug) if debug else None)
    LOADED.modules[module].variables.load(ptx)
    return module


def _module_with(wrapper: int, symbol: str) -> Module:
    if module := _module(wrapper):
        return module
    raise CannotCheck(
        f"{mangling.split_signature(symbol)[0]} was built with no PTX, which is what the emulator "
        "runs. Build it with -gencode arch=compute_80,code=compute_80 and without -rdc, or for "
        "PyTorch with TORCH_CUDA_ARCH_LIST=8.0+PTX"
    )


@functools.cache
def kernel_at(stub: int) -> Kernel:
    if stub not in _functions:
        raise CudaError("InvalidResourceHandle", "that is not the address of a kernel")
    wrapper, name = _functions[stub]
    symbol = ctypes.string_at(name).decode()
    module = _module_with(wrapper, symbol)
    function = module.function(symbol, name=mangling.split_signature(symbol)[0])
    loaded = LOADED.function(function)
    return Kernel(function, loaded, MAX_STATIC_SHARED_BYTES - loaded.static_shared_bytes)


@functools.cache
def _variable(wrapper: int, name: int) -> Variable:
    symbol = ctypes.string_at(name).decode()
    return LOADED.modules[_module_with(wrapper, symbol)].variables.find(symbol)


def symbol_range(shadow: int) -> tuple[int, int]:
    """A variable's device address and size."""
    if (allocation := heap.find(shadow)) and allocation.type == heap.MemoryType.MANAGED:
        return allocation.address, allocation.data.size
    if shadow not in _variables:
        raise CudaError("InvalidSymbol", "that is no __device__ or __constant__ variable")
    variable = _variable(*_variables[shadow])
    return variable.address, variable.data.size


@entry("__cudaRegisterFatBinary")
def register_fat_binary(wrapper: int) -> int:
    return wrapper  # as its handle


@entry("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary")
def keep_fat_binary() -> None:
    """Its kernels stay known: libraries are unloaded only as the process ends."""


@entry("__cudaRegisterFunction")
def register_function(wrapper: int, stub: int, _: int, name: int) -> None:
    _functions.setdefault(stub, (wrapper, name))


@entry("__cudaRegisterVar")
def register_variable(wrapper: int, shadow: int, _: int, name: int) -> None:
    _variables.setdefault(shadow, (wrapper, name))


@entry("__cudaRegisterManagedVar")
def register_managed_variable(wrapper: int, pointer: int, _: int, name: int) -> None:
    _managed.setdefault(wrapper, []).append((pointer, name))


@entry("__cudaInitModule")
def initialise_module(wrapper: int) -> int:
    """Called before the host first uses a __managed__ variable."""
    for pointer, name in _managed.pop(wrapper, []):
        variable = _variable(wrapper, name)
        allocation = heap.register(variable.name, variable.data, heap.MemoryType.MANAGED)
        ctypes.c_uint64.from_address(pointer).value = allocation.address
    return 1


@entry("__cudaGetKernel", "cudaGetKernel", "cudaGetFuncBySymbol")
def get_kernel(out: WordOut, stub: int) -> None:
    put(out, stub)  # as its handle


@entry("cudaGetSymbolAddress")
def get_symbol_address(out: WordOut, shadow: int) -> None:
    put(out, symbol_range(shadow)[0])


@entry("cudaGetSymbolSize")
def get_symbol_size(out: WordOut, shadow: int) -> None:
    put(out, symbol_range(shadow)[1])
