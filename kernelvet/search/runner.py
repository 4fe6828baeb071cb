"""One op on one place, in a process of its own."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from kernelvet.backends.base import DeviceLost
from kernelvet.backends.devices import parse_place
from kernelvet.frameworks import framework_named
from kernelvet.isolation.deaths import verdict_of_death
from kernelvet.isolation.protocol import CompilePtx, RunJobs
from kernelvet.isolation.setup import Setup
from kernelvet.isolation.worker import Died, Process, Worker
from kernelvet.model.errors import CannotCheck, NeedsKernels
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Kind
from kernelvet.model.job import Job, RunOptions, Verdict
from kernelvet.model.module import Source
from kernelvet.model.op import Op
from kernelvet.model.place import CPU, EMULATOR, Place
from kernelvet.model.target import Target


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
    deadline: float = math.inf  # past which `collect` raises OutOfTime
    is_quiet: bool = False  # drop what the op writes to standard error
    coverage: Feedback = field(init=False, default_factory=Feedback)  # of the last jobs, if asked
    _process: Process | None = field(init=False, default=None)
    _pending: RunJobs | None = field(init=False, default=None)

    @classmethod
    def on(
        cls, place: str | Place, worker: Worker, target: Target, op: Op, options: RunOptions
    ) -> Self:
        """`auto` is the GPU if there is one, else a library's own CPU code, else the emulator."""
        chosen = parse_place(str(place))
        if op.framework:
            framework = framework_named(op.framework)
            if place == "auto" and not (chosen.is_gpu and framework.runs_on(chosen)):
                chosen = CPU
            if not framework.runs_on(chosen):
                raise CannotCheck(f"{op.framework}, as installed here, has no arrays on {chosen}")
        return cls(worker, target, op, chosen, options, Setup(op), place == "auto")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        process, self._process, self._pending = self._process, None, None
        if process:
            self._relay(process)
            process.close()

    def start(self) -> Process:
        if self._pending is not None:  # abandoned by an exception: its answers are still to come
            self.close()
        if self._process is None:
            self._process = self.worker.start(self.target, self.place)
            try:
                if self.setup:
                    self.setup.give_to(self._process)
            except Died:
                raise CannotCheck("the worker died before any case ran") from None
        return self._process

    def submit(self, jobs: Sequence[Job], with_coverage: bool = False) -> None:
        """Starts the jobs. The caller is free until `collect`."""
        process, self._pending = self.start(), RunJobs(jobs, self.options, with_coverage)
        process.send(self._pending)

    def collect(self) -> list[Verdict]:
        """A verdict for each job, though it may stop at one that failed."""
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
        return verdicts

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
        died = verdict_of_death(death, self.place, self.options.timeout)
        if len(jobs) == 1:
            return [died]
        verdicts = self.run_anew(jobs)
        if not died.finding or died.finding.kind == Kind.HANG or not jobs or verdicts[-1].finding:
            return verdicts  # such a hang is a library that compiles for the first time
        return [*verdicts[:-1], died]  # triage finds out which earlier calls it takes

    def with_options(self, **changes: object) -> "Runner":
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]
