"""CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cupy
from cupy.cuda import get_current_stream, runtime

from kernelvet.frameworks.base import PHASE_MASK, ArrayLibrary, Framework, element_strides
from kernelvet.model.cuda_driver import on_device
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place, gpu_place
from kernelvet.model.tensor import Tensor


class CupyArrays(ArrayLibrary, Framework):
    def describe(self, array: Any) -> Tensor:
        data, dtype = array.data, array.dtype
        strides = element_strides(array.strides, data.ptr, dtype.itemsize)
        return Tensor(array.shape, strides, dtype, data.ptr, gpu_place(data.device_id), array)

    def fingerprint(self, array: Any) -> tuple[object, int] | None:
        data = array.data
        ptr = data.ptr
        return (array.shape, array.strides, array.dtype, data.device_id, ptr & PHASE_MASK), ptr

    def address(self, array: Any) -> int:
        address: int = array.data.ptr
        return address

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        if like.data.device_id == runtime.getDevice():
            return cupy.ndarray(shape, dtype)
        return self.empty_on(like.data.device_id, shape, dtype)

    def empty_on(self, device: int, shape: tuple[int, ...], dtype: DType) -> Any:
        with on_device(device):
            return cupy.ndarray(shape, dtype)

    def clear(self, array: Any) -> None:
        with on_device(array.data.device_id):
            array.data.memset_async(0, array.nbytes)

    def upload(self, values: Array, like: Any) -> Any:
        with on_device(like.data.device_id):
            return cupy.array(values, order="C")

    def current_stream(self, device: int) -> int:
        stream: int = get_current_stream(device).ptr
        return stream

    def runs_on(self, place: Place) -> bool:
        return place.is_gpu or place.is_emulator

    def over(self, place: Place, address: int, nbytes: int) -> Any:
        memory = cupy.cuda.UnownedMemory(address, nbytes, None, place.index)
        return cupy.ndarray((nbytes,), "uint8", cupy.cuda.MemoryPointer(memory, 0))

    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        strides = tuple(stride * dtype.itemsize for stride in layout.strides)
        first = memory.view(dtype)[layout.offset :]
        return cupy.lib.stride_tricks.as_strided(first, layout.shape, strides)

    def to_numpy(self, array: Any) -> Array:
        values: Array = cupy.asnumpy(array)
        return values

    def locate(self, array: Any) -> tuple[int, int, int]:
        return array.data.ptr, array.data.mem.ptr, array.data.mem.size

    @contextmanager
    def running(self, place: Place, stream: int, poison: int) -> Iterator[None]:
        allocate = cupy.cuda.get_allocator()

        def poisoned(nbytes: int) -> Any:
            pointer = allocate(nbytes)
            pointer.memset_async(poison, nbytes)
            return pointer

        with (
            cupy.cuda.Stream.from_external(ForeignStream(stream))
            if stream
            else cupy.cuda.Stream.null,
            cupy.cuda.using_allocator(poisoned),
        ):
            yield


@dataclass(frozen=True)
class ForeignStream:
    """Another library's stream, in the form that CuPy takes."""

    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


ADAPTER = CupyArrays()
