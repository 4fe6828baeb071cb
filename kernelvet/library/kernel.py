"""A CUDA kernel that runs wherever its tensors are."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kernelvet.backends.compiling import compiling
from kernelvet.compiler.parameters import may_point_to, type_name
from kernelvet.compiler.source_module import function_of, module_of
from kernelvet.library import current
from kernelvet.library.tensor_map import TensorMap
from kernelvet.model.dtypes import as_dtype, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.launch import Launch, checked_cluster, checked_geometry
from kernelvet.model.layout import Layout
from kernelvet.model.module import Assignment, Function, Source, Symbol
from kernelvet.model.tensor import Tensor

_IN_A_WORKSPACE = (Tensor, TensorMap)


class Launchable:
    """How any kernel is called: with a grid, a block and its arguments."""

    _function: Function
    _run: Callable[..., None]  # takes a Launch, and then the arguments

    def __call__(
        self,
        grid: Any,
        block: Any,
        args: Sequence[object],
        shared_mem: int = 0,
        *,
        cooperative: bool = False,
        cluster: Any = None,
    ) -> None:
        self.bind(grid, block, shared_mem, cooperative=cooperative, cluster=cluster)(*args)

    def bind(
        self,
        grid: Any,
        block: Any,
        shared_mem: int = 0,
        *,
        cooperative: bool = False,
        cluster: Any = None,
    ) -> Callable[..., None]:
        """Checks the geometry once, and returns a function from the arguments to a launch."""
        function = self._function
        geometry = checked_geometry(function.name, grid, block, shared_mem)
        cluster = checked_cluster(function.name, geometry[0], cluster)
        return functools.partial(self._run, Launch(function, *geometry, cooperative, cluster))


class Kernel(Launchable):
    """Compiled on first use, as C++17, with includes relative to its file.

    `source` is CUDA text or a Path. `name` may be a template instance, such as "scale<float>".
    """

    def __init__(self, source: str | os.PathLike[str], name: str, options: Sequence[str] = ()):
        if isinstance(options, str):
            raise TypeError(f"options={options!r} must be a tuple of strings")
        if isinstance(source, str) and source.endswith((".cu", ".cuh")) and "\n" not in source:
            raise TypeError(f"{source!r} would be compiled as CUDA text: pass Path({source!r})")
        code = source if isinstance(source, str) else Path(source).resolve()
        self.source = Source(code, name, tuple(options))
        self._function = function_of(self.source)

    @property
    def options(self) -> tuple[str, ...]:
        return self.source.options

    def __repr__(self) -> str:
        return f"<kernelvet kernel {self.source.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        source, assignments = self.source, self._function.module.assignments
        values = [(each.symbol.name, each.owner) for each in assignments if not each.workspace]
        return Kernel, (source.code, source.name, source.options), values or None

    def __setstate__(self, values: Sequence[tuple[str, Any]]) -> None:
        for variable, value in values:
            self.set(variable, value)

    def set(self, variable: str, values: Any) -> None:
        """Copies values to the start of a __device__ or __constant__ variable of the kernel's file.

        The copy is made just before the file's next launch, on that launch's place and stream.
        """
        module = module_of(self.source.code, self.source.options)
        if (symbol := module.symbols.get(variable)) is None:
            with compiling(self.source.name):
                symbol = module.describe(variable)
        assignment = (_from_tensor if isinstance(values, Tensor) else _from_host)(symbol, values)
        if assignment.nbytes > symbol.nbytes:
            raise ValueError(f"{variable} has {symbol.nbytes} bytes, and got {assignment.nbytes}")
        if assignment.nbytes:
            module.assign(assignment)

    @staticmethod
    def _run(launch: Launch, *arguments: object) -> None:
        for argument in arguments:
            if isinstance(argument, _IN_A_WORKSPACE) and argument.workspace is not None:
                return argument.workspace.launch(launch, arguments)
        return current.launch(launch, arguments)


def _from_tensor(symbol: Symbol, tensor: Tensor) -> Assignment:
    dense = Layout.contiguous(tensor.shape).strides
    if any(n > 1 and a != b for n, a, b in zip(tensor.shape, tensor.strides, dense, strict=True)):
        raise ValueError(f"{symbol.name} can be set only from a contiguous tensor, not {tensor}")
    if symbol.element and not may_point_to(symbol.element, tensor.dtype):
        raise CannotCheck(f"{symbol.name} holds {type_name(symbol.element)}, and got {tensor}")
    nbytes = tensor.size * tensor.dtype.itemsize
    return Assignment(symbol, tensor.ptr, nbytes, tensor, tensor.workspace)


def _from_host(symbol: Symbol, values: Any) -> Assignment:
    """Numbers take the variable's own type, as a kernel's arguments do."""
    if isinstance(values, bytes):
        content = values
    elif symbol.element:
        given, wanted = np.asarray(values), as_dtype(type_name(symbol.element))
        converted = given.astype(wanted)
        if not is_inexact(wanted) and (converted != given).any():
            raise ValueError(f"{symbol.name} holds {wanted}, which cannot represent {given}")
        content = converted.tobytes()
    elif isinstance(values, np.ndarray | np.generic):
        content = values.tobytes()
    else:
        raise TypeError(f"{symbol.name} holds structs or pointers: give it bytes or a numpy value")
    return Assignment(symbol, np.frombuffer(content, np.uint8).ctypes.data, len(content), content)
