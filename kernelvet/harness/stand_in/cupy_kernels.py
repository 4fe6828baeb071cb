"""`cupy.RawKernel` and `cupy.RawModule` on the emulator, with CuPy's own rules for a launch."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from kernelvet.backends.compiling import compiling
from kernelvet.backends.emulated import LOADED
from kernelvet.compiler.source_module import function_of, module_of
from kernelvet.cudart.session import session
from kernelvet.frameworks.base import host_bytes
from kernelvet.harness.stand_in.cupy_arrays import DeviceArray, MemoryPointer, placed_at
from kernelvet.harness.stand_in.launching import launch_from_python, refuse
from kernelvet.model.architecture import MAX_STATIC_SHARED_BYTES
from kernelvet.model.dtypes import as_dtype
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Launch, checked_geometry, refuse_launch
from kernelvet.model.module import Parameter, Source

_OPTIONS = "-ftz=true", f"-I{Path(cupy.__file__).parent / '_core' / 'include'}"
_NUMBERS = {"P": "u", "b": "u", "i": "i", "u": "u", "f": "f"}  # numpy's kind, for a parameter's


class RawModule:
    """Whichever `backend` it names, NVRTC compiles it."""

    def __init__(
        self,
        code: str | None = None,
        *,
        path: str | None = None,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Sequence[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if code is None or translate_cucomplex:
            refuse(CannotCheck("on the emulator, CuPy needs `code`, and no `translate_cucomplex`"))
        self.code, self.options = code, tuple(options)
        self.enable_cooperative_groups = enable_cooperative_groups

    def compile(self, log_stream: object = None) -> None:
        """Each kernel is compiled as it is first used."""

    def get_function(self, name: str) -> "RawKernel":
        cooperative = self.enable_cooperative_groups
        return RawKernel(self.code, name, self.options, enable_cooperative_groups=cooperative)

    def get_global(self, name: str) -> MemoryPointer:
        module = module_of(self.code, (*self.options, *_OPTIONS))
        with compiling(name):
            symbol = module.symbols.get(name) or module.describe(name)
        variables, machine = LOADED.modules[module].variables, session().machine
        assert machine
        variables.load_if_unknown(symbol.mangled, symbol.ptx)
        variable = machine.variable(variables, symbol.mangled)
        content = host_bytes(variable.data.ctypes.data, variable.data.size)
        return MemoryPointer(placed_at(variable.address, content))


class RawKernel:
    """A kernel of a module. It takes the options of one."""

    def __init__(self, code: str, name: str, options: Sequence[str] = (), *more: Any, **named: Any):
        named |= dict(zip(("backend", "translate_cucomplex"), more, strict=False))
        module = RawModule(code, options=options, **named)
        self.code, self.name, self.options = code, name, module.options
        self.enable_cooperative_groups = module.enable_cooperative_groups
        self.max_dynamic_shared_size_bytes: int | None = None
        self.compile = module.compile
        self._source = Source(code, name, (*options, *_OPTIONS))

    @property
    def max_threads_per_block(self) -> int:
        return LOADED.function(function_of(self._source)).max_threads

    def __call__(
        self, grid: Any, block: Any, args: Sequence[object], shared_mem: int = 0, stream: Any = None
    ) -> None:
        if not isinstance(grid, tuple) or not isinstance(block, tuple):
            raise TypeError("grid and block must be tuples")
        function = function_of(self._source)
        loaded = LOADED.function(function)
        sizes = [[max(1, size) for size in each[:3]] for each in (grid, block)]
        allowed = self.max_dynamic_shared_size_bytes
        if shared_mem > (allowed or MAX_STATIC_SHARED_BYTES - loaded.static_shared_bytes):
            reason = f"{shared_mem} bytes of shared memory need max_dynamic_shared_size_bytes"
            refuse_launch(self.name, reason)
        if self.enable_cooperative_groups and math.prod(sizes[0][1:]) == 1:
            needs = math.prod(sizes[1]), loaded.registers, loaded.static_shared_bytes + shared_mem
            gpu = function.module.architecture
            sizes[0][0] = min(sizes[0][0], gpu.occupancy(*needs) * gpu.multiprocessors)
        geometry = checked_geometry(self.name, sizes[0], sizes[1], shared_mem)
        parameters = function.module.build(function).parameters
        given = enumerate(zip(parameters, args, strict=False))
        arguments = [_as_read(self.name, n, *pair) for n, pair in given]
        launch_from_python(Launch(function, *geometry, self.enable_cooperative_groups), arguments)


def _as_read(kernel: str, position: int, parameter: Parameter, argument: Any) -> object:
    """CuPy converts nothing: the kernel reads the first bytes of the argument as its own type."""
    if isinstance(argument, DeviceArray | MemoryPointer):
        argument = np.uint64((argument.data if isinstance(argument, DeviceArray) else argument).ptr)
    value = np.asarray(0 if argument is None else argument)
    if value.size != 1 or value.dtype.kind in "OSU":
        raise TypeError(f"args[{position}] is a {type(argument).__name__} on the host")
    if value.nbytes < parameter.size:
        reason = f"args[{position}] has {value.nbytes} bytes, and the kernel reads {parameter.size}"
        refuse_launch(kernel, reason)
    content = value.tobytes()[: parameter.size]
    if parameter.kind == "E":
        return np.frombuffer(content, as_dtype("bfloat16"))[0]
    if parameter.kind not in _NUMBERS or parameter.size > 8:
        return content
    return np.frombuffer(content, f"{_NUMBERS[parameter.kind]}{parameter.size}")[0]
