"""What the emulator adds to a search on a GPU, where a race or a stray read seldom shows.

This module alone decides which calls are emulated, and which of the emulator's findings count.
"""

from collections.abc import Sequence
from dataclasses import replace

from kernelvet.frameworks import framework_named
from kernelvet.generate.traits import MEDIUM, SMALL
from kernelvet.harness import stand_in
from kernelvet.model.errors import CannotCheck
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Kind
from kernelvet.model.job import Job, Verdict
from kernelvet.model.place import EMULATOR
from kernelvet.model.tally import Tally
from kernelvet.search.runner import Runner

# Each fatal run on a GPU costs a context, on a card that others may be using. An erratic one
# depends there on timing and on leftover memory. So both sorts are shrunk on the emulator.
FATAL = (Kind.CRASH, Kind.HANG, Kind.MISALIGNED_ACCESS)
_ERRATIC = (Kind.RACE, Kind.UNINITIALISED_READ, Kind.BARRIER_DIVERGENCE)
# The GPU may allow a launch that sm_80 does not, and the code may insist on a later architecture.
_FOR_THE_GPU_TO_SAY = (Kind.INVALID_LAUNCH, Kind.EXCEPTION, Kind.CRASH)
_FIRST_CALLS, _FIRST_WORK = 500, 2 * 10**9  # after which one small call of each batch is emulated
_MOST_IDLE_CALLS = 30


class CrossCheck:
    """Runs jobs as a GPU's Runner does, but some on the emulator first."""

    def __init__(self, gpu: Runner, tally: Tally) -> None:
        self._gpu, self._tally = gpu, tally
        self._emulator = _emulating(gpu)
        self._found: dict[int, Verdict] = {}
        self._count = self._calls = self._work = 0
        self._obstacle: str | None = None
        self.coverage = Feedback()
        op = gpu.op
        self._has_kernels = not op.framework  # or else, once the GPU has launched one
        self._has_stand_in = op.framework in stand_in.FRAMEWORKS
        if op.framework and not framework_named(op.framework).runs_on(EMULATOR):
            self._obstacle = f"{op.framework} has no arrays there"

    @property
    def emulator(self) -> Runner | None:
        """If it has been seen to run this op."""
        return self._emulator if self._tally.also_emulated and not self._obstacle else None

    def caveat(self) -> str | None:
        if self.emulator:
            return None
        return (
            f"The emulator could not add its checks: {self._obstacle or 'it saw no kernel'}. "
            "On a GPU alone, a race or a stray read shows only if it changes the result."
        )

    def close(self) -> None:
        self._emulator.close()
        self._gpu.close()

    def submit(self, jobs: Sequence[Job], with_coverage: bool = False) -> None:
        self._count, self._found, self.coverage = len(jobs), {}, Feedback()
        is_idle = self._calls > _MOST_IDLE_CALLS and not self._tally.also_emulated
        may_launch = self._has_kernels or (self._has_stand_in and not is_idle)
        if may_launch and not self._obstacle and (chosen := self._chosen(jobs)):
            try:
                self._emulate(chosen, jobs, with_coverage)
            except CannotCheck as error:
                self._obstacle = str(error).partition("\n")[0]
        if self._found and not self._gpu.options.keep_going:  # the same fault may stop the GPU
            jobs = jobs[: min(self._found)]
        self._gpu.submit([job for n, job in enumerate(jobs) if n not in self._found])

    def collect(self) -> list[Verdict]:
        on_gpu = iter(self._gpu.collect())
        verdicts = []
        for n in range(self._count):
            if (verdict := self._found.get(n) or next(on_gpu, None)) is None:
                break
            self._has_kernels |= verdict.activity.launches > 0
            verdicts.append(verdict)
        return verdicts

    def _chosen(self, jobs: Sequence[Job]) -> list[int]:
        """Each far-flung call too: no guard band covers it, so a wrapped offset is fatal."""
        calls = {n: job.call for n, job in enumerate(jobs) if not job.call.is_empty}
        if self._calls < _FIRST_CALLS and self._work < _FIRST_WORK:
            sample = [n for n, call in calls.items() if call.size <= MEDIUM]
        else:
            sample = [n for n, call in calls.items() if call.size <= SMALL][:1]
        return sorted({*sample, *(n for n, call in calls.items() if call.is_far_flung)})

    def _emulate(self, chosen: list[int], jobs: Sequence[Job], with_coverage: bool) -> None:
        emulator = self._emulator
        emulator.deadline = self._gpu.deadline
        emulator.options = replace(self._gpu.options, keep_going=True)
        emulator.submit([jobs[n] for n in chosen], with_coverage)
        for n, verdict in zip(chosen, emulator.collect(), strict=False):
            finding, has_launched = verdict.finding, verdict.activity.launches > 0
            self._calls += 1
            self._work += verdict.work
            for waiver in verdict.waived:
                self._tally.note_waiver(waiver)
            if (
                finding
                and finding.lines
                and has_launched
                and finding.kind not in _FOR_THE_GPU_TO_SAY
            ):
                self._found[n] = verdict
            elif not finding:
                self._tally.also_emulated += has_launched and verdict.status.is_compared
            elif self._calls > _MOST_IDLE_CALLS and not self._tally.also_emulated:
                raise CannotCheck(finding.message)
        self.coverage = emulator.coverage


def second_opinion(gpu: Runner, job: Job) -> Verdict | None:
    """The emulator's verdict on a call that failed on a GPU, if it blames a kernel too."""
    try:
        with _emulating(gpu) as emulator:
            verdict = emulator.run(replace(job, repeats=1))
    except CannotCheck:
        return None
    is_fault = verdict.finding and verdict.finding.kind != Kind.EXCEPTION
    return verdict if is_fault and verdict.activity.launches else None


def is_better_shrunk_there(on_gpu: Verdict, emulated: Verdict) -> bool:
    assert on_gpu.finding is not None
    assert emulated.finding is not None
    return on_gpu.finding.kind in FATAL or emulated.finding.kind in _ERRATIC


def _emulating(gpu: Runner) -> Runner:
    return replace(gpu, place=EMULATOR, is_quiet=True)
