"""The `cuda` place: a real GPU, through CuPy."""

from collections.abc import Sequence

import cupy
import numpy as np
from cupy.cuda import runtime

from kernelvet.backends.base import PAGE, Backend, DeviceLost, Memory
from kernelvet.backends.cuda_launch import launch_on_gpu
from kernelvet.backends.cuda_sparse import SparseMapper
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.place import Place

_ARENA_BYTES = 2**25
# Owned memory on both sides of the arena, where a wild access does not cost the context.
_MARGIN_BYTES = 2**26


class CudaBackend(Backend):
    """Small buffers share one arena, which comes back to the host in one copy."""

    cases_per_sync = 64

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        cupy.cuda.Device(place.index).use()
        self._device_arena = cupy.full(_ARENA_BYTES + 2 * _MARGIN_BYTES, 0xFF, np.uint8)
        self._device_address = _aligned(self._device_arena.data.ptr + _MARGIN_BYTES)
        self._host_arena = np.frombuffer(
            cupy.cuda.alloc_pinned_memory(_ARENA_BYTES), np.uint8, _ARENA_BYTES
        )
        self._host_address = self._host_arena.ctypes.data
        self._sparse = SparseMapper(place.index)
        self._used = 0
        self.stream = cupy.cuda.Stream.null

    def begin(self, build: str, trial: Trial) -> None:
        self._used = 0
        self._sparse.release()

    def allocate(self, image: Array, pages: Array | None = None) -> Memory:
        if pages is not None:
            return self._sparse.allocate(image, pages)
        if self._used + image.size > _ARENA_BYTES:
            return self._allocate_apart(image)
        start, self._used = self._used, self._used + image.size
        held = self._host_arena[start : self._used]
        held[:] = image
        address = self._device_address + start
        self._copy(address, self._host_address + start, image.size)
        return Memory(address, lambda: held)

    def _allocate_apart(self, image: Array) -> Memory:
        try:
            whole = cupy.empty(image.size + PAGE, np.uint8)
        except cupy.cuda.memory.OutOfMemoryError:
            raise TooLarge(f"{self.place} has no room for {image.size:,} bytes") from None
        held = whole[_aligned(whole.data.ptr) - whole.data.ptr :][: image.size]
        held.set(image)
        return Memory(held.data.ptr, held.get)

    def _copy(self, target: int, source: int, nbytes: int) -> None:
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self.stream.ptr)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        launch_on_gpu(launch, arguments, self.place.index, self.stream.ptr)

    def finish(self) -> None:
        try:
            runtime.deviceSynchronize()
            self._copy(self._host_address, self._device_address, self._used)
            self.stream.synchronize()
        except runtime.CUDARuntimeError as error:
            raise DeviceLost(str(error)) from None


def _aligned(address: int) -> int:
    return -(-address // PAGE) * PAGE
