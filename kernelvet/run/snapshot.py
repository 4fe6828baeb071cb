"""Running one launch again on copies of its memory, to learn whether a doubtful read matters."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kernelvet.backends.base import OPTIMISED
from kernelvet.backends.emulated import LOADED, EmulatorBackend
from kernelvet.cudart import heap
from kernelvet.cudart.stream_checks import possible_pointers
from kernelvet.emulator import Machine
from kernelvet.harness.hazards import blame
from kernelvet.model.dtypes import Array
from kernelvet.model.feedback import Hazard, Trial
from kernelvet.model.finding import Finding, KernelFault
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR

_MOST_BYTES = 1 << 30


@functools.cache
def _backend() -> EmulatorBackend:
    return EmulatorBackend(EMULATOR)


class Snapshot:
    """The allocations that a launch's arguments point to, as they are before it runs."""

    def __init__(self, launch: Launch, arguments: Sequence[object], machine: Machine) -> None:
        self._launch, self._arguments, self._machine = launch, arguments, machine
        packed = LOADED.function(launch.function).packer.apart(arguments)
        allocations = set(filter(None, map(heap.find, possible_pointers(packed))))
        # All that the kernel is told, but for where its buffers are.
        self.settings = launch.grid, launch.block, tuple(map(_without_pointers, packed))
        self.is_whole = sum(allocation.data.size for allocation in allocations) <= _MOST_BYTES
        self._saved = {a: a.data.copy() for a in allocations if self.is_whole}
        self._was_initialised = {a: self._initialised(a) for a in self._saved}

    def _initialised(self, allocation: heap.Allocation) -> NDArray[np.uint64] | None:
        """None stands for all of it."""
        if allocation.type != heap.MemoryType.DEVICE:
            return None
        masks = self._machine.initialised(allocation.address, allocation.data.size)
        return masks if (~masks).any() else None

    def blame(self, hazards: Sequence[Hazard]) -> Finding | None:
        """The hazard, if any, on which what the launch writes depends."""
        first, _ = self._rerun(Trial())
        finding = blame(first, hazards, self._rerun, heap.POISON)
        _backend().begin(OPTIMISED, Trial())  # which undoes the last trial's writes to variables
        return finding

    def _rerun(self, trial: Trial) -> tuple[object, list[Hazard]]:
        backend, copies = _backend(), dict[heap.Allocation, Array]()
        # A trial that poisons no site prints nothing, and leaves no trace in variables.
        backend.begin(
            OPTIMISED, replace(trial, poison=0, site="") if trial.poison is None else trial
        )

        def map_a_copy(address: int) -> None:
            if (allocation := heap.find(address)) and allocation not in copies:
                copies[allocation] = data = self._saved.get(allocation, allocation.data).copy()
                is_saved = allocation in self._saved  # else it is as the launch left it
                masks = (self._was_initialised.get if is_saved else self._initialised)(allocation)
                copy = replace(allocation, data=data, machines=set())
                copy.map(backend.machine, initialised=masks is None)
                if masks is not None:
                    backend.machine.initialise(allocation.address, masks)

        backend.machine.find_buffer = map_a_copy
        for allocation in self._saved:
            map_a_copy(allocation.address)
        try:
            backend.launch(self._launch, self._arguments)
        except KernelFault as fault:
            return fault.finding, backend.hazards()
        changed = {
            allocation: data.tobytes()
            for allocation, data in copies.items()
            if not np.array_equal(data, self._saved.get(allocation, allocation.data))
        }
        return changed, backend.hazards()


def _without_pointers(argument: bytes) -> tuple[object, ...]:
    words = possible_pointers([argument])
    return *(None if heap.find(word) else word for word in words), bytes(argument[8 * len(words) :])
