"""An emulated device, and its launches."""

import ctypes
import math
import struct
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from kernelvet.emulator import abi, coverage, printing, progress
from kernelvet.emulator.abi import Constant, Event
from kernelvet.emulator.buffers import Buffers
from kernelvet.emulator.errors import LimitReached
from kernelvet.emulator.findings import LIMITS, explain
from kernelvet.emulator.manifest import LaunchRecord
from kernelvet.emulator.program import Program
from kernelvet.emulator.variables import Variables
from kernelvet.model.errors import TooLarge
from kernelvet.model.feedback import Feedback, Hazard, Trial
from kernelvet.model.finding import Finding, KernelFault, Kind

MAX_GRID_THREADS = 1 << 33
MAX_BLOCKS = (1 << 32) - 1

_WORK_PER_LAUNCH = 5000
_LAUNCH = struct.Struct(f"{ctypes.sizeof(abi.Launch) // 8}q")
_NO_TRIAL = Trial()
_NO_CLUSTER = (1, 1, 1)
_FINISHED = int(Event.FINISHED)
_EVERY_SITE, _NO_SITE = -1, 1 << 32
_TOLERABLE = (Kind.OUT_OF_BOUNDS_READ, Kind.RACE)


class Machine(Buffers):
    """Runs one case at a time. `patience` scales the work after which a small case hangs."""

    def __init__(self, patience: float = 1.0) -> None:
        super().__init__()
        self.work_limit = math.inf  # a launch raises TooLarge once `work` passes it
        self.strict = False  # whether every race by the letter of the memory model is a fault
        # A stray read or a race that this accepts does not stop the launch, but becomes a hazard.
        self.tolerates: Callable[[Finding], bool] = lambda finding: False
        self._patience = patience
        self._cut_short = False
        self._counters: dict[Program, Any] = {}
        self.reset()

    def reset(self, trial: Trial = _NO_TRIAL) -> None:
        """Forget all buffers, tensors and hazards, and start a case, or a trial of the last one.

        Variables last, but for what a trial did to them, or a case whose launch was cut short.
        """
        self._checkpoints.start_run(trial.poison is not None or trial.reverse, self._cut_short)
        self._cut_short = False
        self._clear()
        self._trial = trial
        self._launches: list[LaunchRecord] = []
        self._fresh_variables: dict[Program, Variables] = {}
        self._grid_workspace: tuple[int, Any] | None = None

    @property
    def work(self) -> int:
        """Since the last reset, in deterministic units of very roughly a nanosecond."""
        return int(self._runtime.work(self._handle)) + _WORK_PER_LAUNCH * len(self._launches)

    def launch(
        self,
        program: Program,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
        *,
        variables: Variables | None = None,
        cooperative: bool = False,
        cluster: Sequence[int] | None = None,
        only_block: int | None = None,
    ) -> None:
        """Run a kernel to its end. Raises KernelFault if it is certainly wrong.

        Without `variables`, the program has its own, which last for this case. With
        `only_block`, the cluster with that block runs alone, and the case counts as cut short.
        """
        self._cut_short, was_cut_short = True, self._cut_short
        cluster = cluster or program.required_cluster
        refusal = program.refusal(grid, block, arguments, shared_bytes)
        if refusal := refusal or program.cluster_refusal(grid, cluster):
            raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"{program.entry} {refusal}"))
        threads = math.prod(block) * (math.prod(grid) if only_block is None else 1)
        work_before = self.work + _WORK_PER_LAUNCH
        self._check_work(
            program, threads * (program.least_work_per_thread or Constant.WORK_PER_THREAD)
        )
        symbols = 0
        if program.manifest.variables:
            variables = variables or self._fresh_variables.setdefault(program, Variables())
            symbols = variables.link(program)
        record = LaunchRecord(
            program.name,
            program.manifest,
            grid,
            block,
            cluster or _NO_CLUSTER,
            shared_bytes,
            cooperative,
            self.strict,
            only_block,
        )
        self._launches.append(record)
        counters, trial = self._counters_for(program), self._trial
        request = _LAUNCH.pack(
            program.descriptor,
            program.shared_tables[self.strict],
            symbols,
            self._prepare_cooperative(program, record) if cooperative else 0,
            ctypes.addressof(counters),
            len(self._launches),
            *grid,
            *block,
            *record.cluster,
            cluster is not None,
            shared_bytes,
            -1 if trial.poison is None else trial.poison,
            _EVERY_SITE if trial.site is None else _site_in(program, trial.site),
            trial.reverse,
            self.strict,
            -1 if only_block is None else _cluster_of(only_block, record),
        )
        packed = b"".join(arguments)  # the runtime reads this until the launch ends
        started = time.perf_counter()
        event = self._runtime.launch(self._handle, request, packed)
        program.note_time(time.perf_counter() - started)
        while event != _FINISHED:
            self._attend(program, event)
            started = time.perf_counter()
            event = self._runtime.resume(self._handle)
            program.note_time(time.perf_counter() - started)
        each = (self.work - work_before) // threads
        program.least_work_per_thread = min(program.least_work_per_thread or each, each)
        self._cut_short = was_cut_short or only_block is not None

    def _prepare_cooperative(self, program: Program, launch: LaunchRecord) -> int:
        """Returns the driver's memory for a barrier across the grid: its size, and a counter."""
        if (threads := math.prod((*launch.grid, *launch.block))) > Constant.MAX_RESIDENT_THREADS:
            raise LimitReached(
                f"{program.entry} has {threads} threads; the emulator runs up to "
                f"{Constant.MAX_RESIDENT_THREADS} in a cooperative launch"
            )
        if not self._grid_workspace:
            words = (ctypes.c_uint32 * 2)(8, 0)
            address = self.map(ctypes.addressof(words), 8)
            self.declare("grid workspace", address, (2,), (1,), 4, writable=True, initialised=True)
            self._grid_workspace = address, words
        return self._grid_workspace[0]

    def _check_work(self, program: Program, coming: int = 0) -> None:
        if self.work + coming > self.work_limit:
            raise TooLarge(f"{program.entry} would take too long to emulate")

    def _check_progress(self, program: Program, report: Any) -> None:
        """Between slices. A small case may pass the limit on work, to show whether it hangs."""
        launch, idle_work = self._launches[-1], report.detail
        resident_threads = report.size * math.prod(launch.block)
        budget = self._patience * progress.hang_budget(self._elements, resident_threads)
        if idle_work > budget:
            report.event = Event.HANG
            self._runtime.explain_hang(self._handle)
            raise KernelFault(explain(report, launch, self._tensors))
        if idle_work > progress.MAX_IDLE_WORK:
            raise TooLarge(f"{program.entry} runs for too long with no thread ending")
        if not idle_work or budget > progress.SMALL_HANG_BUDGET:
            self._check_work(program)

    def _peek(self, address: int) -> int:
        if (byte := self._runtime.peek(self._handle, address)) >= 0:
            return int(byte)
        self._map_on_demand(address)
        return int(self._runtime.peek(self._handle, address))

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
        peek = self._peek
        if event == Event.UNMAPPED:
            self._map_on_demand(report.address)
            return
        if event == Event.PRINT:
            if self._trial.poison is None:  # a rerun would repeat it
                sys.stdout.write(printing.format_output(peek, report.address, report.detail))
        elif event in LIMITS:
            raise LimitReached(f"checking {program.entry} {LIMITS[event]}")
        elif event == Event.PAUSED:
            self._check_progress(program, report)
        else:
            needs_workspace = program.manifest.reads_grid_workspace and not launch.cooperative
            if event == Event.TRAP and needs_workspace:
                report.event = Event.NOT_COOPERATIVE
            if event == Event.CYCLE:
                self._runtime.explain_hang(self._handle)
            text = printing.read_string(peek, report.address) if event == Event.ASSERTION else ""
            finding = explain(report, launch, self._tensors, text)
            if finding.kind not in _TOLERABLE or not self.tolerates(finding):
                raise KernelFault(finding)
        # Refused only after a first slice, because a grid that is far too large often faults there.
        blocks = math.prod(launch.grid) if launch.only_block is None else 1
        if blocks > MAX_BLOCKS or blocks * math.prod(launch.block) > MAX_GRID_THREADS:
            raise LimitReached(
                f"{program.entry} has {blocks} blocks of {math.prod(launch.block)} threads; the "
                f"emulator runs up to {MAX_BLOCKS} blocks and {MAX_GRID_THREADS} threads"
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
                finding = explain(report, launch, self._tensors_before_freeing(report.address))
                found.append(Hazard(finding, f"{launch.name}:{report.site}"))
        return found

    def take_feedback(self) -> Feedback:
        """The counts of all programs launched since this was last called."""
        feedback = Feedback()
        for program, counters in self._counters.items():
            feedback.merge(coverage.read_counters(program.manifest, counters))
        self._counters.clear()
        return feedback


def _cluster_of(block: int, launch: LaunchRecord) -> int:
    number, clusters = 0, 1
    for extent, size in zip(launch.grid, launch.cluster, strict=True):
        block, index = divmod(block, extent)
        number += index // size * clusters
        clusters *= extent // size
    return number


def _site_in(program: Program, site: str) -> int:
    name, _, number = site.rpartition(":")
    return int(number) if name == program.name else _NO_SITE
