"""Where a library call runs: on the caller's GPU stream, or for host arrays on the emulator."""

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kernelvet.backends import cuda_launch
from kernelvet.backends.base import OPTIMISED, Backend
from kernelvet.backends.devices import open_backend
from kernelvet.frameworks import cuda_streams, library_of
from kernelvet.frameworks.base import ArrayLibrary
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR, Place
from kernelvet.model.tensor import Tensor

_thread = threading.local()  # holds its `emulator`


class CallWorkspace:
    """The workspace of one call on a library's arrays.

    Memory and the stream are those of the first array's library, so that its rules for both hold.
    Inside `with`, launches are ordered with the current streams of the other arrays' libraries too.
    """

    def __init__(self, like: Any, place: Place, libraries: Collection[ArrayLibrary]) -> None:
        self.library, *self.other_libraries = libraries
        self.launches: list[tuple[Launch, Sequence[object]]] = []
        self.is_repeatable = True  # false once the call has done more than `launches` holds
        self._like = like
        self._place = place
        self.backend = None if place.is_gpu else _fresh_emulator()  # a GPU needs none
        self._mapped: list[object] = []  # a freed array must not stay reachable by a kernel
        self._must_block = place.is_gpu and not all(each.knows_its_stream for each in libraries)

    def __enter__(self) -> None:
        for other in self._other_streams():
            cuda_streams.wait_for(self._place.index, waiting=self._stream(), awaited=other)

    def __exit__(self, *_: object) -> None:
        if self._must_block:
            cuda_streams.synchronize(self._place.index, self._stream())
        for other in self._other_streams():
            cuda_streams.wait_for(self._place.index, waiting=other, awaited=self._stream())
        self.launches = []  # they refer back to this, and hold memory

    def admit(self, tensors: Mapping[str, Tensor], read_only: Collection[str] = ()) -> None:
        for name, tensor in tensors.items():
            if tensor.place is not self._place and tensor.place != self._place:
                raise ValueError(f"{name} is on {tensor.place}, and another array on {self._place}")
            tensor.workspace = self
        if self.backend is None:
            return
        self._mapped += [tensor.owner for tensor in tensors.values()]
        for low, high, sharing in _clusters(tensors):
            shift = self.backend.adopt(low, high - low) - low
            for name in sharing:
                tensor, writable = tensors[name], name not in read_only
                tensor.ptr += shift
                tensor.place = EMULATOR
                self.backend.declare(name, tensor, writable=writable, initialised=True)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        if self.backend is None:
            self.launches.append((launch, arguments))
            cuda_launch.launch_on_gpu(launch, arguments, self._place.index, self._stream())
        else:
            self.backend.launch(launch, arguments)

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
        tensor = library_for(name, array).describe(array)
        self.admit({name: tensor})
        return tensor

    def _stream(self) -> int:
        return self.library.current_stream(self._place.index)

    def _other_streams(self) -> set[int]:
        if not self.other_libraries or self.backend is not None:
            return set()
        device = self._place.index
        return {each.current_stream(device) for each in self.other_libraries} - {self._stream()}


def enter(arrays: Mapping[str, Any]) -> tuple[CallWorkspace, dict[str, Tensor]]:
    """A workspace on the place of the arrays, and each of them as a tensor in it."""
    libraries = {name: library_for(name, array) for name, array in arrays.items()}
    tensors = {name: libraries[name].describe(array) for name, array in arrays.items()}
    first, distinct = next(iter(arrays)), dict.fromkeys(libraries.values())
    workspace = CallWorkspace(arrays[first], tensors[first].place, distinct)
    workspace.admit(tensors, [n for n, t in tensors.items() if libraries[n].is_read_only(t.owner)])
    return workspace, tensors


def library_for(name: str, array: Any) -> ArrayLibrary:
    library = library_of(array)
    if library is None:
        raise TypeError(f"{name} is a {type(array).__name__}, not a numpy, CuPy or DLPack array")
    return library


def _fresh_emulator() -> Backend:
    if not hasattr(_thread, "emulator"):
        _thread.emulator = open_backend(EMULATOR)
    emulator: Backend = _thread.emulator
    emulator.begin(OPTIMISED, Trial())
    return emulator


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
