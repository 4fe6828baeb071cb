"""One op on one place, in a process of its own."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from kernelvet.backends.base import DeviceLost
from kernelvet.backends.devices import gpu_capability, parse_place
from kernelvet.frameworks import framework_named
from kernelvet.harness import stand_in
from kernelvet.isolation.deaths import verdict_of_death
from kernelvet.isolation.protocol import CompilePtx, RunJobs
from kernelvet.isolation.setup import Setup
from kernelvet.isolation.worker import Died, Process, Worker
from kernelvet.model.architecture import (
    SM_80,
    Architecture,
    architecture_named,
    emulated_architecture,
    nearest_architecture,
)
from kernelvet.model.errors import CannotCheck, NeedsHost, NeedsKernels
from kernelvet.model.feedback import Feedback
from kernelvet.model.job import Job, RunOptions, Status, Verdict
from kernelvet.model.module import Source
from kernelvet.model.op import Op
from kernelvet.model.place import CPU, EMULATOR, Place
from kernelvet.model.target import Target
from kernelvet.search.cpu_code import is_cpu_code


def _where_it_ran(verdict: Verdict) -> Verdict:
    """On the emulator's GPU too, a library's own operators are its CPU code."""
    return verdict if verdict.finding or verdict.activity.launches else replace(verdict, place=CPU)


@dataclass
class Runner:
    """Its process starts with the first job, and again after a crash. A `replace` has a new one."""

    worker: Worker
    target: Target
    op: Op
    place: Place
    options: RunOptions
    setup: Setup | None  # None runs the op as its file declares it
    may_emulate: bool = False  # move from `cpu` to the emulator once the op launches a kernel
    may_be_cpu_code: bool = False  # until it launches a kernel; see cpu_code.py
    architecture: Architecture = SM_80  # that the emulator stands for; a GPU's own, on one
    may_change_architecture: bool = False  # see architectures.py
    deadline: float = math.inf  # past which `collect` raises OutOfTime
    is_quiet: bool = False  # drop what the op writes to standard error
    coverage: Feedback = field(init=False, default_factory=Feedback)  # of the last jobs, if asked
    _process: Process | None = field(init=False, default=None)
    _pending: RunJobs | None = field(init=False, default=None)

    @classmethod
    def on(
        cls,
        place: str | Place,
        worker: Worker,
        target: Target,
        op: Op,
        options: RunOptions,
        arch: str | None = None,
    ) -> Self:
        """`auto` is the GPU if there is one, else a library's own CPU code, else the emulator."""
        chosen, may_be_cpu_code = parse_place(str(place)), False
        wanted = architecture_named(arch) if arch else op.arch
        if chosen.is_gpu and wanted and wanted.capability != gpu_capability(chosen.index):
            if place == "auto":
                chosen = EMULATOR
            elif arch:
                actual = gpu_capability(chosen.index)
                raise CannotCheck(f"{chosen} is an sm_{actual}: for {wanted}, use the emulator")
        if op.framework:
            framework = framework_named(op.framework)
            if place == "auto" and not (chosen.is_gpu and framework.runs_on(chosen)):
                chosen = EMULATOR if op.framework in stand_in.FRAMEWORKS else CPU
                may_be_cpu_code = chosen == EMULATOR and framework.runs_on(CPU)
            if not framework.runs_on(chosen):
                raise CannotCheck(f"{op.framework}, as installed here, has no arrays on {chosen}")
        runner = cls(worker, target, op, chosen, options, Setup(op), place == "auto")
        runner.may_be_cpu_code, runner.may_change_architecture = may_be_cpu_code, not wanted
        runner.architecture = wanted or emulated_architecture()
        if chosen.is_gpu:
            runner.architecture = nearest_architecture(gpu_capability(chosen.index))
        return runner

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        process, self._process, self._pending = self._process, None, None
        if process:
            self._relay(process)
            process.close()

    @property
    def is_started(self) -> bool:
        return self._process is not None

    def start(self) -> Process:
        if self._pending is not None:  # abandoned by an exception: its answers are still to come
            self.close()
        if self._process is None:
            self._process = self._start_on(self.worker)
            try:
                if self.setup:
                    self.setup.give_to(self._process, self._start_with_other_gpu, self._start_on)
            except Died:
                raise CannotCheck("the worker died before any case ran") from None
        return self._process

    def _start_on(self, worker: Worker) -> Process:
        return worker.start(self.target, self.place, self.architecture)

    def _start_with_other_gpu(self) -> Process | None:
        """A process that imports the op's file as this one may have, if the runner's does not."""
        if self.op.framework not in stand_in.FRAMEWORKS or self.place.is_gpu:
            return None
        here = emulated_architecture()
        if self.place.is_emulator and not stand_in.is_shown(self.op.framework):
            return self.worker.start(self.target, CPU, here)
        is_alike = self.place.is_emulator and self.architecture == here
        return None if is_alike else self.worker.start(self.target, EMULATOR, here)

    def submit(self, jobs: Sequence[Job], with_coverage: bool = False) -> None:
        """Starts the jobs. The caller is free until `collect`."""
        process, self._pending = self.start(), RunJobs(jobs, self.options, with_coverage)
        process.send(self._pending)

    def collect(self) -> list[Verdict]:
        """A verdict for each job, though it may stop at one that failed."""
        if not self.may_be_cpu_code:
            return self._collect()
        request = self._pending
        assert request is not None
        try:
            verdicts = self._collect()
        except NeedsHost:
            if not self._moves_to_cpu(request.jobs[0], None):
                raise
        else:
            self.may_be_cpu_code = not any(verdict.activity.launches for verdict in verdicts)
            failed = next((n for n, verdict in enumerate(verdicts) if verdict.finding), None)
            if failed is None or not self._moves_to_cpu(request.jobs[failed], verdicts[failed]):
                return list(map(_where_it_ran, verdicts))
        self.submit(request.jobs, request.with_coverage)
        return self._collect()

    def _moves_to_cpu(self, job: Job, emulated: Verdict | None) -> bool:
        """It is asked once, at the first failure."""
        may_move, self.may_be_cpu_code = self.may_be_cpu_code, False
        if may_move:
            with suppress(CannotCheck), replace(self, place=CPU, may_emulate=False) as on_cpu:
                if is_cpu_code(emulated.finding if emulated else None, on_cpu.run(job)):
                    self.close()
                    self.place = CPU
        return self.place == CPU

    def _collect(self) -> list[Verdict]:
        process, request, self.coverage = self._process, self._pending, Feedback()
        assert process is not None
        assert request is not None
        verdicts: list[Verdict] = []
        try:
            while not isinstance(answer := process.receive(self.deadline), Feedback):
                verdicts += answer
            self.coverage, self._pending = answer, None
        except (Died, DeviceLost) as death:
            self.close()
            return verdicts + self._after(death, request.jobs[len(verdicts) :])
        except CannotCheck as error:
            if isinstance(error, NeedsKernels) and self.may_emulate and self.place == CPU:
                self.place = EMULATOR
                self.submit(request.jobs, request.with_coverage)
                return self.collect()
            if not any(verdict.finding for verdict in verdicts):
                raise
        finally:
            if self._process:
                self._relay(self._process)
        return list(map(self._with_architecture, verdicts))

    def _with_architecture(self, verdict: Verdict) -> Verdict:
        """A GPU's failure has it too, so that it can be emulated as that GPU."""
        if self.place.is_emulator or (self.place.is_gpu and verdict.finding):
            verdict.architecture = self.architecture
        return verdict

    def run(self, job: Job, with_coverage: bool = False) -> Verdict:
        self.submit([job], with_coverage)
        return self.collect()[0]

    def run_anew(self, jobs: Sequence[Job]) -> list[Verdict]:
        """Calls in order in a new process, up to the first that fails. The process lives on."""
        self.close()
        verdicts: list[Verdict] = []
        for job in jobs:
            verdicts.append(self.run(job))
            if verdicts[-1].finding:
                break
        return verdicts

    def compile_ptx(self, source: Source) -> str | None:
        """None if it does not compile."""
        process = self.start()
        process.send(CompilePtx(source))
        try:
            ptx: str | None = process.receive()
        except Died:
            self.close()
            raise CannotCheck(f"the compiler crashed on {source.name}") from None
        return ptx

    def _relay(self, process: Process) -> None:
        if (errors := process.new_errors()) and not self.is_quiet:
            sys.stderr.write(errors)

    def _after(self, death: Died | DeviceLost, jobs: Sequence[Job]) -> list[Verdict]:
        """Any job that had no verdict yet may be the cause, so each runs again by itself."""
        died = self._with_architecture(verdict_of_death(death, self.place, self.options.timeout))
        if len(jobs) == 1 and jobs[0].call.partial:  # host code reached for memory that it lacks
            return [Verdict(Status.TOO_LARGE, None, self.place)]
        if len(jobs) == 1:
            return [died]
        verdicts = self.run_anew(jobs)
        if not died.finding or not jobs or verdicts[-1].finding:
            return verdicts
        return [*verdicts[:-1], died]  # triage finds out which earlier calls it takes

    def with_options(self, **changes: object) -> "Runner":
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]
