"""The memory that host code allocates. It outlasts a case, and has one address on every machine."""

import mmap
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from kernelvet.backends.host import reserve
from kernelvet.emulator import HEAP_BUFFERS, Machine, heap_address
from kernelvet.emulator.errors import LimitReached
from kernelvet.model.dtypes import Array

DEVICE_BYTES = 80 << 30

POISON = 0xFF  # a NaN in every format
_MOST_POISONED = 64 << 20  # the rest of a larger allocation costs no memory until it is used
_SPACING = heap_address(1) - heap_address(0)
_HOST_ADDRESSES = 1 << 47


class MemoryType(IntEnum):
    """cudaMemoryType."""

    PINNED = 1
    DEVICE = 2
    MANAGED = 3


@dataclass(frozen=True, eq=False)
class Allocation:
    """Pinned and managed memory has the same address on the host and on the device."""

    name: str
    type: MemoryType
    address: int
    data: Array
    machines: set[Machine] = field(default_factory=set)  # those that may have it mapped
    itemsize: int = 1  # of the elements that a report counts in

    def map(self, machine: Machine, *, initialised: bool) -> None:
        self.machines.add(machine)
        machine.map(self.data.ctypes.data, self.data.size, at=self.address)
        geometry = self.address, (self.data.size // self.itemsize,), (1,), self.itemsize
        machine.declare(self.name, *geometry, writable=True, initialised=initialised)


_on_device: dict[int, Allocation] = {}
_on_host: dict[int, Allocation] = {}
_unused = deque(range(HEAP_BUFFERS))  # a freed address is the last to be used again


def is_device_address(address: int) -> bool:
    """The emulator's addresses are none that the host has, so host code that uses one crashes."""
    return address >= _HOST_ADDRESSES


def allocate(name: str, size: int, type_: MemoryType, *, poisoned: bool) -> Allocation:
    if type_ != MemoryType.DEVICE:
        data = reserve(size + mmap.PAGESIZE)[:size]  # so that no other allocation adjoins it
    else:
        data = np.empty(size, np.uint8) if size <= _MOST_POISONED else reserve(size)
    if poisoned:
        fill_new(data)
    return adopt(name, data) if type_ == MemoryType.DEVICE else register(name, data, type_)


def fill_new(data: Array, poison: int = POISON) -> None:
    data[:_MOST_POISONED] = poison


def adopt(name: str, data: Array, itemsize: int = 1) -> Allocation:
    """Gives bytes an address on the device."""
    if not _unused:
        raise LimitReached(f"the emulator holds up to {HEAP_BUFFERS} allocations at once")
    address = heap_address(_unused.popleft())
    _on_device[address] = Allocation(name, MemoryType.DEVICE, address, data, itemsize=itemsize)
    return _on_device[address]


def register(name: str, data: Array, type_: MemoryType) -> Allocation:
    """Lets kernels reach host memory. The host's own writes go unseen, so it counts as written."""
    allocation = _on_host[data.ctypes.data] = Allocation(name, type_, data.ctypes.data, data)
    return allocation


def free(allocation: Allocation) -> None:
    for machine in allocation.machines:
        machine.unmap(allocation.address)
    if _on_device.pop(allocation.address, None):
        _unused.append((allocation.address - heap_address(0)) // _SPACING)
    else:
        del _on_host[allocation.address]


def allocations() -> list[Allocation]:
    return [*_on_device.values(), *_on_host.values()]


def find(address: int) -> Allocation | None:
    """The allocation that this address is in or, on the device, has run off."""
    if is_device_address(address):
        return _on_device.get(address - address % _SPACING + heap_address(0) % _SPACING)
    return next((a for a in _on_host.values() if 0 <= address - a.address < a.data.size), None)
