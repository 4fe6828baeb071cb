"""A huge range of GPU addresses, with memory behind only the parts that a case uses."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from kernelvet.backends.base import PAGE, Memory
from kernelvet.model.cuda_driver import call, query
from kernelvet.model.dtypes import Array

_PINNED, _ON_A_DEVICE, _READ_WRITE, _LEAST_GRANULE = 1, 1, 3, 0


class SparseMapper:
    """Reserves addresses on the current GPU, and maps memory to some of them."""

    def __init__(self, device: int) -> None:
        # A CUmemAllocationProp and a CUmemAccessDesc.
        self._properties = struct.pack("4i16x", _PINNED, 0, _ON_A_DEVICE, device)
        self._access = struct.pack("3i", _ON_A_DEVICE, device, _READ_WRITE)
        self._spare: list[int] = []  # creating physical memory is the slow step
        self._mapped = ExitStack()

    def release(self) -> None:
        self._mapped.close()

    def allocate(self, image: Array, pages: Array) -> Memory:
        granule = query("cuMemGetAllocationGranularity", self._properties, _LEAST_GRANULE)
        granules = np.unique(pages * PAGE // granule).tolist()
        nbytes = (granules[-1] + 1) * granule
        base = query("cuMemAddressReserve", nbytes, granule, 0, 0)
        self._mapped.callback(call, "cuMemAddressFree", base, nbytes)
        for number in granules:
            self._map(base + number * granule, granule)
        runs = list(_runs(pages))
        for page, start, length in runs:
            call("cuMemcpyHtoD_v2", base + page, image.ctypes.data + start, length)

        def read() -> Array:
            now = np.empty_like(image)
            for page, start, length in runs:
                call("cuMemcpyDtoH_v2", now.ctypes.data + start, base + page, length)
            return now

        return Memory(base, read)

    def _map(self, address: int, granule: int) -> None:
        if not self._spare:
            self._spare.append(query("cuMemCreate", granule, self._properties, 0))
        handle = self._spare.pop()
        self._mapped.callback(self._spare.append, handle)
        call("cuMemMap", address, granule, 0, handle, 0)
        self._mapped.callback(call, "cuMemUnmap", address, granule)
        call("cuMemSetAccess", address, granule, self._access, 1)


def _runs(pages: Array) -> Iterator[tuple[int, int, int]]:
    """Each run of neighbouring pages: its start in the range and in the image, and its bytes."""
    start = 0
    for run in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
        yield int(run[0]) * PAGE, start, len(run) * PAGE
        start += len(run) * PAGE
