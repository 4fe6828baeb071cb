"""Running one launch again on copies of its memory, to learn whether a doubtful read matters."""

import functools
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from kernelvet.backends.base import OPTIMISED
from kernelvet.backends.emulated import LOADED, EmulatorBackend
from kernelvet.cudart import heap
from kernelvet.cudart.stream_checks import possible_pointers
from kernelvet.harness.hazards import blame
from kernelvet.model.dtypes import Array
from kernelvet.model.feedback import Hazard, Trial
from kernelvet.model.finding import Finding, KernelFault
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR

_MOST_BYTES = 1 << 30
_MOST_STRETCHES = 4096
_UNWRITTEN = int.from_bytes([heap.POISON] * 4)


@functools.cache
def _backend() -> EmulatorBackend:
    return EmulatorBackend(EMULATOR)


class Snapshot:
    """The allocations that a launch's arguments point to, as they are before it runs."""

    def __init__(
        self,
        launch: Launch,
        arguments: Sequence[object],
        began_unwritten: Container[heap.Allocation],
    ) -> None:
        self._launch, self._arguments, self._began_unwritten = launch, arguments, began_unwritten
        packed = LOADED.function(launch.function).packer.apart(arguments)
        allocations = set(filter(None, map(heap.find, possible_pointers(packed))))
        # All that the kernel is told, but for where its buffers are.
        self.settings = launch.grid, launch.block, tuple(map(_without_pointers, packed))
        self.is_whole = sum(allocation.data.size for allocation in allocations) <= _MOST_BYTES
        self._saved = {a: a.data.copy() for a in allocations if self.is_whole}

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
                stretches = _written(data) if allocation in self._began_unwritten else None
                copy = replace(allocation, data=data, machines=set())
                copy.map(backend.machine, initialised=stretches is None)
                for start, stop in stretches or ():
                    backend.machine.access(allocation.address + start, stop - start, write=True)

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


def _written(data: Array) -> list[tuple[int, int]] | None:
    """The stretches that no longer hold a new allocation's poison. None stands for all of it."""
    is_written = np.append(data[: data.size & ~3].view(np.uint32) != _UNWRITTEN, True)
    edges = 4 * np.flatnonzero(np.diff(is_written, prepend=False, append=False))
    if is_written.all() or edges.size > 2 * _MOST_STRETCHES:
        return None
    return [(a, b) for a, b in np.minimum(edges, data.size).reshape(-1, 2).tolist() if a < b]
