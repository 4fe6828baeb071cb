"""A device's global memory: its buffers and variables, and the tensors in them."""

import ctypes
import math
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant, Event
from kernelvet.emulator.address_names import DeclaredTensor
from kernelvet.emulator.errors import LimitReached
from kernelvet.emulator.findings import LIMITS, explain_host_access
from kernelvet.emulator.native import runtime
from kernelvet.emulator.variables import Checkpoints, Variable, Variables, variable_near
from kernelvet.model.finding import KernelFault

HEAP_BUFFERS = int(Constant.MAX_BUFFERS)

_FINISHED = int(Event.FINISHED)
_REGION_BITS = int(Constant.REGION_BITS)


def heap_address(number: int) -> int:
    """One of HEAP_BUFFERS addresses at which a caller can map its own allocations."""
    return abi.region_middle(Constant.FIRST_HEAP_REGION + range(HEAP_BUFFERS)[number])


class Buffers:
    """The half of a Machine that the host uses between launches."""

    def __init__(self) -> None:
        self._runtime = runtime()
        self._handle = self._runtime.create()
        if not self._handle:
            raise LimitReached("there is too little memory to start the emulator")
        weakref.finalize(self, self._runtime.destroy, self._handle).atexit = False
        # Called with an address that is in no buffer, so that the caller can map one there.
        self.find_buffer: Callable[[int], None] = lambda address: None
        self._checkpoints = Checkpoints()
        self._clear()

    def _clear(self) -> None:
        self._runtime.reset(self._handle)
        self._tensors: dict[int, list[tuple[Any, ...]]] = {}  # see address_names.Tensors
        self._elements = 0
        self._mapped_variables: set[Variable] = set()

    def map(self, host_address: int, nbytes: int, at: int = 0) -> int:
        """Make the caller's memory a device buffer, and return its device address.

        `at` chooses that: a `heap_address`, or the host address itself, as for pinned memory.
        """
        if address := self._runtime.map(self._handle, host_address, nbytes, at):
            if at:
                self._forget_tensors(at, nbytes)
            return int(address)
        raise LimitReached(
            f"the emulator holds {Constant.MAX_BUFFERS} buffers of up to 2^{_REGION_BITS - 2} "
            f"bytes each, and cannot add one of {nbytes}"
        )

    def unmap(self, address: int) -> None:
        """Free the buffer that starts here, so that any access to it is out of bounds."""
        tensors = self._forget_tensors(address, self._runtime.unmap(self._handle, address))
        self._tensors[address >> _REGION_BITS] += [t._replace(freed=True) for t in tensors]

    def _tensors_before_freeing(self, address: int) -> dict[int, list[tuple[Any, ...]]]:
        """For a hazard, which is explained after its launch. A use after a free is no hazard."""
        region = address >> _REGION_BITS
        return {region: [tuple(fields[:6]) for fields in self._tensors.get(region, [])]}

    def _forget_tensors(self, address: int, nbytes: int) -> list[DeclaredTensor]:
        known = self._tensors.setdefault(address >> _REGION_BITS, [])
        tensors = [DeclaredTensor(*fields) for fields in known]
        inside = [t for t in tensors if 0 <= t.address - address < max(nbytes, 1)]
        known[:] = [tensor for tensor in tensors if tensor not in inside]
        self._elements -= sum(math.prod(tensor.shape) for tensor in inside if not tensor.freed)
        return inside

    def declare(
        self,
        name: str,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int],
        itemsize: int,
        *,
        writable: bool,
        initialised: bool,
    ) -> None:
        """Say that a tensor lies in a mapped buffer, with element 0 at `address`."""
        if size := math.prod(shape):
            rank = len(shape)
            fields = address, itemsize, writable, initialised, rank, *shape, *strides
            event = self._runtime.declare(self._handle, struct.pack(f"{5 + 2 * rank}q", *fields))
            if event in LIMITS:
                raise LimitReached(f"{name} {LIMITS[event]}")
            if event != _FINISHED:
                raise ValueError(f"{name} does not lie inside a mapped buffer")
            self._elements += size
        tensor = name, address, shape, strides, itemsize, writable  # a plain tuple is quicker made
        self._tensors.setdefault(address >> _REGION_BITS, []).append(tensor)

    def variable(self, variables: Variables, name: str) -> Variable:
        """A variable for the host to read or write in this case. Raises KeyError."""
        variable = variables.find(name)
        self._checkpoints.save_in_a_trial(variable)
        return variable

    def _map_on_demand(self, address: int) -> None:
        """Called when a kernel touches an address that is in no buffer."""
        variable = variable_near(address)
        if not variable:
            self.find_buffer(address)
        elif variable not in self._mapped_variables:
            self._mapped_variables.add(variable)
            self._checkpoints.save(variable)
            start, data = variable.address, variable.data
            self._runtime.map(self._handle, data.ctypes.data, data.size, start)
            self.declare(variable.name, start, data.shape, (1,), 1, writable=True, initialised=True)

    def access(self, address: int, nbytes: int, write: bool) -> int:
        """Check a copy by the host as a kernel's access is, and return the bytes' host address."""
        if variable := variable_near(address):
            start = address - variable.address
            if 0 <= start <= variable.data.size - nbytes:
                self._checkpoints.save_in_a_trial(variable)
                return int(variable.data.ctypes.data) + start
            event = Event.STRAY_WRITE if write else Event.STRAY_READ
            stray = address if start < 0 else max(address, variable.address + variable.data.size)
        else:
            if not self._runtime.host_address(self._handle, address):
                self.find_buffer(address)
            event = self._runtime.access(self._handle, address, nbytes, write)
            stray = abi.Report.from_address(self._runtime.fault(self._handle)).address
        if event == _FINISHED:
            return int(self._runtime.host_address(self._handle, address))
        if event in LIMITS:
            raise LimitReached(f"checking a copy of {nbytes} bytes {LIMITS[event]}")
        raise KernelFault(explain_host_access(event, stray, self._tensors))

    def touched(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        """The last launch's `abi.Use` of each byte.

        Reads of memory that no kernel may write are not recorded.
        """
        marks = np.zeros(nbytes, np.uint8)
        self._runtime.touched(self._handle, address, nbytes, ctypes.c_void_p(marks.ctypes.data))
        return marks

    def initialised(self, address: int, nbytes: int) -> NDArray[np.uint64]:
        """A bit for each byte of a whole heap buffer. All are set if it is not mapped yet."""
        masks = np.full(-(-nbytes // 64), ~np.uint64(0))
        self._runtime.initialised(self._handle, address, masks.ctypes.data)
        return masks

    def initialise(self, address: int, masks: NDArray[np.uint64]) -> None:
        """Count as written the bytes that another machine's `initialised` gave."""
        if (event := self._runtime.initialise(self._handle, address, masks.ctypes.data)) in LIMITS:
            raise LimitReached(f"copying an allocation {LIMITS[event]}")
