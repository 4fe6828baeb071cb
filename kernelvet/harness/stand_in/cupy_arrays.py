"""CuPy's arrays on the emulator: numpy arrays that know their address on the device."""

import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernelvet.cudart import heap
from kernelvet.frameworks.base import host_bytes
from kernelvet.frameworks.numpy_arrays import NumpyArrays
from kernelvet.harness.patching import patched
from kernelvet.harness.stand_in.cupy_streams import Device
from kernelvet.harness.stand_in.launching import raising_the_cause
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place

poison = heap.POISON  # what `empty` holds
_addresses: dict[int, int] = {}  # of the arrays that own memory, by their ids


class DeviceArray(np.ndarray[Any, Any]):
    """In place of `cupy.ndarray`."""

    device: Any = Device()

    def __new__(
        cls,
        shape: Any,
        dtype: Any = float,
        memptr: Any = None,
        strides: Any = None,
        order: Any = "C",
    ) -> Any:
        if memptr is None:
            return poisoned(super().__new__(cls, shape, dtype, order=order))
        return super().__new__(cls, shape, dtype, memptr.owner, memptr.offset, strides, order)

    def __getitem__(self, index: Any) -> Any:
        """One element is an array too, which a kernel takes by its address."""
        found = super().__getitem__(index)
        if isinstance(found, np.generic):
            return super().__getitem__((*index, ...) if isinstance(index, tuple) else (index, ...))
        return found

    def __repr__(self) -> str:
        return repr(self.get())

    def __str__(self) -> str:
        return str(self.get())

    @property
    def data(self) -> Any:
        owner = _owner_of(self)
        return MemoryPointer(owner, self.ctypes.data - owner.ctypes.data)

    def get(
        self, stream: Any = None, order: Any = "C", out: Any = None, blocking: Any = True
    ) -> Any:
        if out is None:
            return np.array(self, order=order)
        out[...] = self
        return out

    def set(self, arr: Array, stream: Any = None) -> None:
        self[...] = arr


@dataclass(frozen=True, eq=False)
class MemoryPointer:
    """In place of `cupy.cuda.MemoryPointer`."""

    owner: Array
    offset: int = 0
    device, device_id = Device(), 0

    @property
    def ptr(self) -> int:
        if self.owner.size and id(self.owner) not in _addresses:
            low, high = byte_bounds(self.owner)
            name = f"a CuPy array({', '.join(map(str, self.owner.shape))})"
            allocation = heap.adopt(name, host_bytes(low, high - low), self.owner.itemsize)
            weakref.finalize(placed_at(allocation.address, self.owner), heap.free, allocation)
        return _addresses.get(id(self.owner), 0) + self.offset


def placed_at(address: int, owner: Array) -> Array:
    _addresses[id(owner)] = address
    weakref.finalize(owner, _addresses.pop, id(owner))
    return owner


def _owner_of(array: Array) -> Array:
    owner, base = array, array.base
    while base is not None:  # `as_strided` puts something that is no array in the chain
        owner, base = base if isinstance(base, np.ndarray) else owner, getattr(base, "base", None)
    return owner


def poisoned(new: Any) -> Any:
    if new.flags.owndata:  # in a partial run, a huge one has no memory
        heap.fill_new(host_bytes(new.ctypes.data, new.nbytes), poison)
    return new


class EmulatedCupyArrays(NumpyArrays):
    """`framework="cupy"` on the emulator."""

    def on_device(self, memory: Array, address: int) -> Array:
        return placed_at(address, memory)

    def view(self, memory: Array, dtype: DType, layout: Layout) -> Any:
        return super().view(memory, dtype, layout).view(DeviceArray)

    def device_address(self, array: Any) -> int:
        if not isinstance(array, DeviceArray):
            raise TypeError(f"a kernel was given a {type(array).__name__}, and no CuPy array")
        return int(array.data.ptr)

    @contextmanager
    def running(self, place: Place, stream: int, poison: int) -> Iterator[None]:
        with patched(sys.modules[__name__], poison=poison), raising_the_cause():
            yield


ADAPTER = EmulatedCupyArrays()
