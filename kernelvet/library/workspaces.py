"""Where a library call runs: on the caller's GPU stream, or for host arrays on the emulator."""

import functools
import threading
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from kernelvet.backends.base import OPTIMISED, Backend
from kernelvet.backends.devices import open_backend
from kernelvet.frameworks import library_of
from kernelvet.frameworks.base import Callers
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR
from kernelvet.model.tensor import Tensor


class CallWorkspace:
    """Takes memory from the caller's own library, so that its pool and stream rules hold."""

    __slots__ = ("_like", "_place", "launches", "library")

    def __init__(self, library: Callers, like: Any, first: Tensor) -> None:
        self.library = library
        self.launches: list[tuple[Launch, Sequence[object]]] = []
        self._like = like
        self._place = first.place

    def admit(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            if tensor.place is not self._place and tensor.place != self._place:
                raise ValueError(f"{name} is on {tensor.place}, and another array on {self._place}")
            tensor.workspace = self

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.launches.append((launch, arguments))
        device = self._place.index
        stream = self.library.current_stream(device)
        gpu_launching().launch_on_gpu(launch, arguments, device, stream)

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DType) -> tuple[Any, Tensor]:
        array = self.library.empty(shape, dtype, self._like)
        return array, self._take(name, array)

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        if values is not None and (values.ndim or any(values.tobytes())):
            return self._take("scratch", self.library.upload(values, self._like))
        array, tensor = self.allocate("scratch", shape, dtype)
        if values is not None:
            self.library.clear(array)
        return tensor

    def hand_back(self, array: Any) -> Any:
        return self.library.hand_back(array, self._like)

    def _take(self, name: str, array: Any) -> Tensor:
        tensor = self.library.describe(array)
        self.admit({name: tensor})
        return tensor


@functools.cache
def gpu_launching() -> ModuleType:
    """Imported late, because it imports CuPy."""
    from kernelvet.backends import cuda_launch

    return cuda_launch


class _ThreadEmulator(threading.local):
    backend: Backend | None = None


class _EmulatedWorkspace(CallWorkspace):
    _thread = _ThreadEmulator()

    def __init__(self, library: Callers, like: Any, first: Tensor) -> None:
        super().__init__(library, like, first)
        self._backend = self._thread.backend = self._thread.backend or open_backend(EMULATOR)
        self._backend.begin(OPTIMISED, Trial())
        self._mapped: list[Tensor] = []  # a freed array must not stay reachable by a kernel

    def admit(self, tensors: Mapping[str, Tensor]) -> None:
        super().admit(tensors)
        self._mapped += tensors.values()
        for low, high, sharing in _clusters(tensors):
            shift = self._backend.adopt(low, high - low) - low
            for name in sharing:
                tensor = tensors[name]
                tensor.ptr += shift
                tensor.place = EMULATOR
                writable = not isinstance(tensor.owner, np.ndarray) or tensor.owner.flags.writeable
                self._backend.declare(name, tensor, writable=writable, initialised=True)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self._backend.launch(launch, arguments)


def _clusters(tensors: Mapping[str, Tensor]) -> list[tuple[int, int, list[str]]]:
    """Tensors that overlap must stay in one buffer, or a launcher could not see that they do."""
    clusters: list[tuple[int, int, list[str]]] = []
    for (low, high), name in sorted((tensor.addresses(), name) for name, tensor in tensors.items()):
        if clusters and low < clusters[-1][1]:
            start, stop, names = clusters.pop()
            clusters.append((start, max(stop, high), [*names, name]))
        else:
            clusters.append((low, high, [name]))
    return clusters


def enter(arrays: Mapping[str, Any]) -> tuple[CallWorkspace, dict[str, Tensor]]:
    """A workspace on the place of the arrays, and each of them as a tensor in it."""
    workspace, tensors = None, {}
    for name, array in arrays.items():
        library = library_of(array)
        if library is None:
            kind = type(array).__name__
            raise TypeError(f"{name} is a {kind}, not a numpy, CuPy or DLPack array")
        tensor = tensors[name] = library.describe(array)
        if workspace is None:
            on_gpu = tensor.place.kind == "cuda"
            workspace = (CallWorkspace if on_gpu else _EmulatedWorkspace)(library, array, tensor)
    assert workspace is not None
    workspace.admit(tensors)
    return workspace, tensors
