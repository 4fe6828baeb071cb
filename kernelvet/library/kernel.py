"""A CUDA kernel that runs wherever its tensors are."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kernelvet.library import current
from kernelvet.model.launch import Launch, Source, checked_geometry
from kernelvet.model.tensor import Tensor


@functools.cache
def _loaded(source: Source) -> dict[object, Any]:
    """Shared, so that a launcher may make the same Kernel anew on each call."""
    return {}


class Kernel:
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
        self._loaded = _loaded(self.source)

    def __repr__(self) -> str:
        return f"<kernelvet kernel {self.source.name}>"

    def __call__(self, grid: Any, block: Any, args: Sequence[object], shared_mem: int = 0) -> None:
        self.bind(grid, block, shared_mem)(*args)

    def bind(self, grid: Any, block: Any, shared_mem: int = 0) -> Callable[..., None]:
        """Checks the geometry once, and returns a function from the arguments to a launch."""
        geometry = checked_geometry(self.source.name, grid, block, shared_mem)
        return functools.partial(_run, Launch(self.source, *geometry, self._loaded))


def _run(launch: Launch, *arguments: object) -> None:
    for argument in arguments:
        if type(argument) is Tensor and argument.workspace is not None:
            return argument.workspace.launch(launch, arguments)
    return current.launch(launch, arguments)
