"""The `cuda` place: a real GPU, through its driver."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from kernelvet.backends.base import OPTIMISED, PAGE, SIDE_STREAM, Backend, DeviceLost, Memory
from kernelvet.backends.cuda_launch import launch_on_gpu
from kernelvet.backends.cuda_sparse import SparseMapper
from kernelvet.compiler.source_module import function_of
from kernelvet.model.cuda_driver import (
    OUT_OF_MEMORY,
    DriverError,
    call,
    on_device,
    primary_context,
    query,
)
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
_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING


class CudaBackend(Backend):
    """Small buffers share one arena, which goes to the GPU in one copy and comes back in another.

    A copy between two launches would cost the process its turn on a GPU that others share.
    """

    builds = (OPTIMISED, SIDE_STREAM)
    cases_per_sync = 128

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        nbytes = _ARENA_BYTES + 2 * _MARGIN_BYTES
        try:
            call("cuCtxSetCurrent", primary_context(place.index))
            arena = query("cuMemAlloc_v2", nbytes)
            call("cuMemsetD8_v2", arena, 0xFF, nbytes)
            self._host_address = query("cuMemAllocHost_v2", _ARENA_BYTES)
            self._side_stream = query("cuStreamCreate", _NON_BLOCKING)
        except DriverError as error:
            raise CannotCheck(f"cannot start on {place}: {error}") from None
        self._device_address = _aligned(arena + _MARGIN_BYTES)
        pinned = (ctypes.c_uint8 * _ARENA_BYTES).from_address(self._host_address)
        self._host_arena = np.ctypeslib.as_array(pinned)
        self._sparse = SparseMapper(place.index)
        self._apart = ExitStack()  # frees the buffers that are outside the arena
        self._used = 0
        self._is_launching = False

    def begin(self, build: str, trial: Trial) -> None:
        self._used = 0
        self._is_launching = False
        self._sparse.release()
        self._apart.close()
        self.stream = self._side_stream if build == SIDE_STREAM else 0
        if self.stream:
            # A kernel on another stream reads zeros, and what it writes is then overwritten.
            call("cuMemsetD8_v2", self._device_address, 0, _ARENA_BYTES)
            call("cuCtxSynchronize")
            self.launch(_DELAY, [_DELAY_CYCLES])

    def allocate(self, image: Array, pages: Array | None = None) -> Memory:
        if pages is not None or self._used + image.size > _ARENA_BYTES:
            return self._allocate_apart(image, pages)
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

    def _allocate_apart(self, image: Array, pages: Array | None) -> Memory:
        try:
            with on_device(self.place.index):
                memory = (
                    self._dense(image) if pages is None else self._sparse.allocate(image, pages)
                )
                call("cuStreamSynchronize", 0)  # or the side stream could overtake the copy
        except DriverError as error:
            if error.status != OUT_OF_MEMORY and pages is None:
                raise
            raise TooLarge(f"{self.place} has no room for {image.size:,} bytes: {error}") from None
        return memory

    def _dense(self, image: Array) -> Memory:
        nbytes = image.size
        whole = query("cuMemAlloc_v2", nbytes + PAGE)
        self._apart.callback(call, "cuMemFree_v2", whole)
        address = _aligned(whole)
        call("cuMemcpyHtoD_v2", address, image.ctypes.data, nbytes)

        def read() -> Array:
            now = np.empty(nbytes, np.uint8)
            call("cuMemcpyDtoH_v2", now.ctypes.data, address, nbytes)
            return now

        return Memory(address, read)

    def _copy(self, target: int, source: int, nbytes: int) -> None:
        with on_device(self.place.index):  # autograd launches from a thread of its own
            call("cuMemcpyAsync", target, source, nbytes, self.stream)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        launch_on_gpu(launch, arguments, self.place.index, self.stream)

    def finish(self) -> None:
        try:
            call("cuCtxSynchronize")
            self._copy(self._host_address, self._device_address, self._used)
            call("cuStreamSynchronize", self.stream)
        except DriverError as error:
            raise DeviceLost(str(error)) from None


def _aligned(address: int) -> int:
    return -(-address // PAGE) * PAGE
