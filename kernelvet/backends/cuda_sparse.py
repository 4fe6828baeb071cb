"""A huge range of GPU addresses, with memory behind only the parts that a case uses."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from cuda.bindings import driver
from cupy.cuda import runtime

from kernelvet.backends.base import PAGE, Memory
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import TooLarge


def _call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise TooLarge(f"cannot map a sparse buffer: {function.__name__} gave {status.name}")
    return results[0] if results else None


class SparseMapper:
    def __init__(self, device: int) -> None:
        self._properties = driver.CUmemAllocationProp()
        self._properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._access = driver.CUmemAccessDesc()
        self._access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (self._properties.location, self._access.location):
            location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            location.id = device
        least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        self._granule: int = _call(driver.cuMemGetAllocationGranularity, self._properties, least)
        self._spare: list[Any] = []  # creating physical memory is the slow step
        self._mapped = ExitStack()

    def release(self) -> None:
        self._mapped.close()

    def allocate(self, image: Array, pages: Array) -> Memory:
        granule = self._granule
        granules = np.unique(pages * PAGE // granule).tolist()
        nbytes = (granules[-1] + 1) * granule
        base = int(_call(driver.cuMemAddressReserve, nbytes, granule, 0, 0))
        self._mapped.callback(driver.cuMemAddressFree, base, nbytes)
        for number in granules:
            self._map(base + number * granule)
        runs = list(_runs(pages))
        for page, start, length in runs:
            runtime.memcpy(
                base + page, image.ctypes.data + start, length, runtime.memcpyHostToDevice
            )

        def read() -> Array:
            now = np.empty_like(image)
            for page, start, length in runs:
                runtime.memcpy(
                    now.ctypes.data + start, base + page, length, runtime.memcpyDeviceToHost
                )
            return now

        return Memory(base, read)

    def _map(self, address: int) -> None:
        granule = self._granule
        if not self._spare:
            self._spare.append(_call(driver.cuMemCreate, granule, self._properties, 0))
        handle = self._spare.pop()
        self._mapped.callback(self._spare.append, handle)
        _call(driver.cuMemMap, address, granule, 0, handle, 0)
        self._mapped.callback(driver.cuMemUnmap, address, granule)
        _call(driver.cuMemSetAccess, address, granule, [self._access], 1)


def _runs(pages: Array) -> Iterator[tuple[int, int, int]]:
    """Each run of neighbouring pages: its start in the range and in the image, and its bytes."""
    start = 0
    for run in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
        yield int(run[0]) * PAGE, start, len(run) * PAGE
        start += len(run) * PAGE
