"""The `cpu` place: plain host memory, for an array library's own CPU code."""

import ctypes
import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from kernelvet.backends.base import PAGE, Backend, Memory
from kernelvet.model.dtypes import Array
from kernelvet.model.errors import NeedsKernels, TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.launch import Launch
from kernelvet.model.place import Place

_MAP_NORESERVE = 0x4000  # named by the mmap module only from Python 3.13
_ARENA_BYTES = 2**24
_NO_ACCESS, _READ_WRITE = 0, mmap.PROT_READ | mmap.PROT_WRITE


def reserve(nbytes: int, protection: int = _READ_WRITE) -> Array:
    """Address space, of which only the pages that are touched cost memory."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    try:
        mapping = mmap.mmap(-1, nbytes, flags, protection)
    except OSError as error:  # under `ulimit -v`
        raise TooLarge(f"cannot reserve {nbytes:,} bytes of addresses: {error.strerror}") from None
    return np.frombuffer(mapping, np.uint8)


def _protect(memory: Array, protection: int) -> None:
    address, size = ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(memory.size)
    if ctypes.CDLL(None).mprotect(address, size, protection):
        raise TooLarge(f"the system refuses to overcommit {memory.size:,} bytes")


class HostBackend(Backend):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._arena = reserve(_ARENA_BYTES)
        self._arena_address = self._arena.ctypes.data
        self._used = 0
        self._unbacked: list[Array] = []

    def begin(self, build: str, trial: Trial) -> None:
        self._used = 0
        self._unbacked.clear()

    def allocate_unbacked(self, nbytes: int) -> Memory:
        self._unbacked.append(held := reserve(nbytes, _NO_ACCESS))
        held.base.obj.madvise(mmap.MADV_NOHUGEPAGE)  # type: ignore[union-attr]
        return Memory(self.adopt(held.ctypes.data, nbytes), lambda: held, held.ctypes.data)

    @contextmanager
    def _unbacked_opened(self) -> Iterator[None]:
        """At other times, host code that set out to read it all would crash at once."""
        try:
            for held in self._unbacked:
                _protect(held, _READ_WRITE)
            yield
        finally:
            for held in self._unbacked:
                _protect(held, _NO_ACCESS)

    def allocate(self, image: Array, pages: Array | None = None) -> Memory:
        if pages is not None:
            rows = reserve((int(pages[-1]) + 1) * PAGE).reshape(-1, PAGE)
            rows[pages] = image.reshape(-1, PAGE)
            address = rows.ctypes.data
            return Memory(self.adopt(address, rows.size), lambda: rows[pages].reshape(-1), address)
        if self._used + image.size <= _ARENA_BYTES:
            held = self._arena[self._used : self._used + image.size]
            address = self._arena_address + self._used
            self._used += image.size
        else:
            held = reserve(image.size)
            address = held.ctypes.data
        held[:] = image
        return Memory(self.adopt(address, image.size), lambda: held, address)

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        raise NeedsKernels(f"{launch.source.name} is a CUDA kernel, which cpu cannot run")
