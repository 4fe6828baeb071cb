"""What the emulator adds to a search on a GPU, where a race or a stray read seldom shows.

This module alone decides which calls are emulated, and which of the emulator's findings count.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kernelvet.frameworks import framework_named
from kernelvet.generate.drawing import Drawn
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
# The GPU may be of an architecture that the emulator can only come near.
_LEFT_TO_THE_GPU = (Kind.INVALID_LAUNCH, Kind.EXCEPTION, Kind.CRASH)
_FIRST_CALLS = 25  # that are emulated before the GPU sees them, so that a gross fault spares it
_SAMPLE = 200  # calls after those, which are emulated while the GPU goes on
_MOST_IDLE_CALLS = 20


class CrossCheck:
    """Runs jobs as a GPU's Runner does, and some on the emulator as well."""

    may_run_ahead = False  # `sample` asks which of the last batch were emulated

    def __init__(self, gpu: Runner, tally: Tally) -> None:
        self._gpu, self._tally = gpu, tally
        self._emulator = _emulating(gpu)
        self._found: dict[int, Verdict] = {}
        self._first: list[int] = []
        self._sample: list[Drawn] = []
        self._sample_runner: Runner | None = None
        self._count, self._calls, self._wanted = 0, 0, _SAMPLE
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
        self._first = self._to_emulate_first(jobs) if self._is_worth_trying else []
        if self._first:
            with self._noting_obstacle():
                self._start(self._emulator, [jobs[n] for n in self._first])
                verdicts = zip(self._first, self._emulator.collect(), strict=False)
                self._found = {n: verdict for n, verdict in verdicts if self._counts(verdict)}
                self.coverage = self._emulator.coverage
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

    def sample(self, batch: Sequence[tuple[Drawn, Verdict]]) -> None:
        """Takes from the batch just collected, and starts on the sample once it is full."""
        if self._wanted > 0 and self._is_worth_trying:
            passed = [d for n, (d, v) in enumerate(batch) if n not in self._first and not v.finding]
            small = [d for d in passed if d.job.call.size <= MEDIUM and not d.job.call.is_empty]
            self._sample += small[: self._wanted]
            self._wanted -= len(small)
            if self._wanted <= 0:
                self._start_the_sample()

    def finish(self) -> tuple[list[tuple[Drawn, Verdict]], Feedback] | None:
        """The sample's failures and coverage, once."""
        self._start_the_sample()
        sample, runner = self._sample, self._sample_runner
        self._sample, self._sample_runner = [], None
        if runner:
            with runner, self._noting_obstacle():
                runner.deadline = self._gpu.deadline
                pairs = zip(sample, runner.collect(), strict=False)
                return [pair for pair in pairs if self._counts(pair[1])], runner.coverage
        return None

    def abandon_sample(self) -> None:
        if self._sample_runner:
            self._sample_runner.close()

    def _start_the_sample(self) -> None:
        if self._sample and not self._sample_runner and self._is_worth_trying:
            self._sample_runner = _emulating(self._gpu)
            with self._noting_obstacle():
                self._start(self._sample_runner, [drawn.job for drawn in self._sample])
            self._sample_runner = None if self._obstacle else self._sample_runner

    @property
    def _is_worth_trying(self) -> bool:
        is_idle = self._calls > _MOST_IDLE_CALLS and not self._tally.also_emulated
        return not self._obstacle and (self._has_kernels or (self._has_stand_in and not is_idle))

    def _to_emulate_first(self, jobs: Sequence[Job]) -> list[int]:
        """Calls with huge strides too: no guard band covers them, so a wrapped offset is fatal."""
        calls = {n: job.call for n, job in enumerate(jobs) if not job.call.is_empty}
        if self._calls < _FIRST_CALLS:
            first = [n for n, call in calls.items() if call.size <= MEDIUM]
        else:  # one of each batch, once the sample is in
            first = [n for n, call in calls.items() if call.size <= SMALL][: self._calls > _SAMPLE]
        return sorted({*first, *(n for n, call in calls.items() if call.has_huge_strides)})

    def _start(self, emulator: Runner, jobs: Sequence[Job]) -> None:
        emulator.deadline = self._gpu.deadline
        emulator.options = replace(self._gpu.options, keep_going=True)
        emulator.submit(jobs, with_coverage=True)

    @contextmanager
    def _noting_obstacle(self) -> Iterator[None]:
        try:
            yield
        except CannotCheck as error:
            self._obstacle = str(error).partition("\n")[0]

    def _counts(self, verdict: Verdict) -> bool:
        """Takes in one of the emulator's verdicts, and says whether it is a failure that counts."""
        finding, has_launched = verdict.finding, verdict.activity.launches > 0
        self._calls += 1
        self._tally.note_waivers(verdict)
        if finding is None:
            if has_launched and verdict.status.is_compared:
                self._tally.also_emulated += 1
                self._tally.architectures[str(verdict.architecture)] += 1
            return False
        if finding.lines and has_launched and finding.kind not in _LEFT_TO_THE_GPU:
            return True
        if self._calls > _MOST_IDLE_CALLS and not self._tally.also_emulated:
            raise CannotCheck(finding.message)
        return False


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
