"""The `cuda` place: a real GPU, through CuPy."""

from collections.abc import Sequence
from pathlib import Path

import cupy
import numpy as np
from cupy.cuda import runtime

from kernelvet.backends.base import OPTIMISED, PAGE, SIDE_STREAM, Backend, DeviceLost, Memory
from kernelvet.backends.cuda_launch import launch_on_gpu
from kernelvet.backends.cuda_sparse import SparseMapper
from kernelvet.compiler.source_module import function_of
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.module import Source
from kernelvet.model.place import Place

_ARENA_BYTES = 2**25
# Owned memory on both sides of the arena, where a wild access does not cost the context.
_MARGIN_BYTES = 2**26
_DELAY_KERNEL = function_of(Source(Path(__file__).with_name("delay.cu"), "delay"))
_DELAY = Launch(_DELAY_KERNEL, (1, 1, 1), (1, 1, 1), 0)
_DELAY_CYCLES = 10**7  # about 5 ms


class CudaBackend(Backend):
    """Small buffers share one arena, which goes to the GPU in one copy and comes back in another.

    A copy between two launches would cost the process its turn on a GPU that others share.
    """

    builds = (OPTIMISED, SIDE_STREAM)
    cases_per_sync = 128

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        try:
            cupy.cuda.Device(place.index).use()
            self._device_arena = cupy.full(_ARENA_BYTES + 2 * _MARGIN_BYTES, 0xFF, np.uint8)
            pinned = cupy.cuda.alloc_pinned_memory(_ARENA_BYTES)
        except (MemoryError, runtime.CUDARuntimeError) as error:
            raise CannotCheck(f"cannot start on {place}: {error}") from None
        self._device_address = _aligned(self._device_arena.data.ptr + _MARGIN_BYTES)
        self._host_arena = np.frombuffer(pinned, np.uint8, _ARENA_BYTES)
        self._host_address = self._host_arena.ctypes.data
        self._sparse = SparseMapper(place.index)
        self._used = 0
        self._is_launching = False
        self._side_stream = cupy.cuda.Stream(non_blocking=True)

    def begin(self, build: str, trial: Trial) -> None:
        self._used = 0
        self._is_launching = False
        self._sparse.release()
        self.stream = self._side_stream.ptr if build == SIDE_STREAM else 0
        if self.stream:
            # A kernel on another stream reads zeros, and what it writes is then overwritten.
            runtime.memset(self._device_address, 0, _ARENA_BYTES)
            runtime.deviceSynchronize()
            self.launch(_DELAY, [_DELAY_CYCLES])

    def allocate(self, image: Array, pages: Array | None = None) -> Memory:
        if pages is not None:
            return self._sparse.allocate(image, pages)
        if self._used + image.size > _ARENA_BYTES:
            return self._allocate_apart(image)
        start, self._used = self._used, self._used + image.size
        held = self._host_arena[start : self._used]
        held[:] = image
        address = self._device_address + start
        if self._is_launching:  # a launcher's scratch memory
            self._copy(address, self._host_address + start, image.size)
        return Memory(address, lambda: held)

    def operands_ready(self) -> None:
        self._is_launching = True
        self._copy(self._device_address, self._host_address, self._used)

    def _allocate_apart(self, image: Array) -> Memory:
        try:
            whole = cupy.empty(image.size + PAGE, np.uint8)
        except cupy.cuda.memory.OutOfMemoryError:
            raise TooLarge(f"{self.place} has no room for {image.size:,} bytes") from None
        held = whole[_aligned(whole.data.ptr) - whole.data.ptr :][: image.size]
        held.set(image)
        return Memory(held.data.ptr, held.get)

    def _copy(self, target: int, source: int, nbytes: int) -> None:
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, self.stream)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        launch_on_gpu(launch, arguments, self.place.index, self.stream)

    def finish(self) -> None:
        try:
            runtime.deviceSynchronize()
            self._copy(self._host_address, self._device_address, self._used)
            runtime.streamSynchronize(self.stream)
        except runtime.CUDARuntimeError as error:
            raise DeviceLost(str(error)) from None


def _aligned(address: int) -> int:
    return -(-address // PAGE) * PAGE
