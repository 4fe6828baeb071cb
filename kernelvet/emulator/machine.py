"""A device: its buffers, the tensors in them, and launches."""

import ctypes
import functools
import math
import struct
import sys
import time
import weakref
from collections.abc import Sequence
from typing import Any

from kernelvet.emulator import abi, coverage, printing
from kernelvet.emulator.abi import Event, Layout
from kernelvet.emulator.errors import LimitReached
from kernelvet.emulator.findings import LaunchRecord, explain
from kernelvet.emulator.native import runtime
from kernelvet.emulator.places import View
from kernelvet.emulator.program import Program
from kernelvet.model.errors import TooLarge
from kernelvet.model.feedback import Feedback, Hazard, Trial
from kernelvet.model.finding import Finding, KernelFault, Kind

MAX_THREADS = 1 << 33
MAX_BLOCKS = (1 << 32) - 1

_LAUNCH = struct.Struct(f"{ctypes.sizeof(abi.Launch) // 8}q")
_FINISHED = int(Event.FINISHED)
_EVERY_SITE, _NO_SITE = -1, 1 << 32
_LIMITS = {
    Event.OUT_OF_MEMORY: f"needs more memory than there is, or than {Layout.MAX_STATE_GIB} GiB",
    Event.TOO_MANY_HAZARDS: f"has doubtful reads at more than {Layout.MAX_HAZARDS} places",
}


class Machine:
    """Runs one case at a time. `patience` scales the step budget after which a launch hangs."""

    def __init__(self, patience: float = 1.0) -> None:
        self._runtime = runtime()
        self._handle = self._runtime.create()
        if not self._handle:
            raise LimitReached("there is too little memory to start the emulator")
        weakref.finalize(self, self._runtime.destroy, self._handle).atexit = False
        self._patience = patience
        self._counters: dict[Program, Any] = {}
        self.reset()

    def reset(self, trial: Trial = Trial()) -> None:  # noqa: B008
        """Forget all buffers, views and hazards, and start a case."""
        self._runtime.reset(self._handle)
        self._trial = trial
        self._views: list[View] = []
        self._launches: list[LaunchRecord] = []
        self._elements = 0

    def map(self, host_address: int, nbytes: int) -> int:
        """Make the caller's memory a device buffer, and return its device address."""
        if address := self._runtime.map(self._handle, host_address, nbytes):
            return int(address)
        raise LimitReached(
            f"the emulator holds {Layout.MAX_BUFFERS} buffers of up to 2^{Layout.REGION_BITS - 2} "
            f"bytes each, and cannot add one of {nbytes}"
        )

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
            if event in _LIMITS:
                raise LimitReached(f"{name} {_LIMITS[event]}")
            if event != _FINISHED:
                raise ValueError(f"{name} does not lie inside a mapped buffer")
            self._elements += size
        self._views.append(View(name, address, shape, strides, itemsize, writable))

    def launch(
        self,
        program: Program,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
        most_steps: float = math.inf,
    ) -> None:
        """Run a kernel to its end. Raises KernelFault if it is certainly wrong."""
        if refusal := program.refusal(grid, block, arguments, shared_bytes):
            raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"{program.entry} {refusal}"))
        record = LaunchRecord(program.name, program.manifest, grid, block, shared_bytes)
        self._launches.append(record)
        counters, trial = self._counters_for(program), self._trial
        steps = self._patience * _step_budget(self._elements, math.prod(block))
        request = _LAUNCH.pack(
            program.descriptor,
            ctypes.addressof(counters),
            len(self._launches),
            *grid,
            *block,
            shared_bytes,
            min(int(steps), 1 << 62),
            -1 if trial.poison is None else trial.poison,
            _EVERY_SITE if trial.site is None else _site_in(program, trial.site),
            trial.reverse,
        )
        packed = b"".join(arguments)  # the runtime reads this until the launch ends
        started = time.perf_counter()
        event = self._runtime.launch(self._handle, request, packed)
        program.note_time(time.perf_counter() - started)
        while event != _FINISHED:
            self._attend(program, event)
            if event == Event.PAUSED and (most_steps := most_steps - Layout.SLICE_STEPS) < 0:
                raise TooLarge(f"{program.entry} would take too long to emulate")
            started = time.perf_counter()
            event = self._runtime.resume(self._handle)
            program.note_time(time.perf_counter() - started)

    def _counters_for(self, program: Program) -> Any:
        """Lines that only poison led to are not covered, so such a run's counts are dropped."""
        kept = self._counters if self._trial.poison is None else {}
        if program not in kept:
            kept[program] = (ctypes.c_uint64 * program.manifest.counter_count)()
        return kept[program]

    def _attend(self, program: Program, event: int) -> None:
        """Deal with whatever stopped a launch, and return if it can go on."""
        launch = self._launches[-1]
        report = abi.Report.from_address(self._runtime.fault(self._handle))
        peek = functools.partial(self._runtime.peek, self._handle)
        if event == Event.PRINT:
            if self._trial.poison is None:  # a rerun would repeat it
                sys.stdout.write(printing.format_output(peek, report.address, report.detail))
        elif event in _LIMITS:
            raise LimitReached(f"checking {program.entry} {_LIMITS[event]}")
        elif event != Event.PAUSED:
            text = printing.read_string(peek, report.address) if event == Event.ASSERTION else ""
            raise KernelFault(explain(report, launch, self._views, text))
        # Refused only after a first slice, because a grid that is far too large often faults there.
        blocks = math.prod(launch.grid)
        if blocks > MAX_BLOCKS or blocks * math.prod(launch.block) > MAX_THREADS:
            raise LimitReached(
                f"{program.entry} has {blocks} blocks of {math.prod(launch.block)} threads; the "
                f"emulator runs up to {MAX_BLOCKS} blocks and {MAX_THREADS} threads"
            )

    def hazards(self) -> list[Hazard]:
        """The doubtful reads since the last reset, one for each site and kind."""
        found = []
        index = 0
        while address := self._runtime.hazard(self._handle, index):
            index += 1
            report = abi.Report.from_address(address)
            if not (report.event == Event.BLANK_READ and report.other_block):  # else a race
                launch = self._launches[report.launch - 1]
                finding = explain(report, launch, self._views)
                found.append(Hazard(finding, f"{launch.name}:{report.site}"))
        return found

    def take_feedback(self) -> Feedback:
        """The counts of all programs launched since this was last called."""
        feedback = Feedback()
        for program, counters in self._counters.items():
            feedback.merge(coverage.read_counters(program.manifest, counters))
        self._counters.clear()
        return feedback


def _step_budget(elements: int, block_threads: int) -> int:
    """A launch hangs if no thread ends in this many backward jumps."""
    return (1 << 25) + (block_threads << 14) + min(256 * elements, (1 << 30) + 16 * elements)


def _site_in(program: Program, site: str) -> int:
    name, _, number = site.rpartition(":")
    return int(number) if name == program.name else _NO_SITE
