"""From jobs to verdicts, on one back end."""

import linecache
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelvet.backends import watchdog
from kernelvet.backends.base import SIDE_STREAM, Backend
from kernelvet.harness.attempt import Attempt, call_launcher, lay_out
from kernelvet.harness.dry_run import dry_run
from kernelvet.harness.hazards import blame
from kernelvet.model.dtypes import Array
from kernelvet.model.feedback import Hazard, Trial
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.op import Op
from kernelvet.oracle.compare import compare_outputs

# The -G build runs many times slower, and what only it reveals shows on small cases.
DEBUG_THREADS = 2**13
DEBUG_ELEMENTS = 2**14
# Cases larger than this are not worth batching, and would crowd the back end's memory.
_BATCHED_ELEMENTS = 2**18
FLAKY_REPEATS = 20

_confirmed: set[object] = set()


class Judge:
    def __init__(self, op: Op, backend: Backend, timeout: float, all_builds: bool = True) -> None:
        self._op = op
        self._backend = backend
        self._timeout = timeout
        self._builds = backend.builds if all_builds else backend.builds[:1]

    def verdicts(self, jobs: Sequence[Job]) -> Iterator[Verdict]:
        for batch in self._batches(jobs):
            if batch[0].dry:
                watchdog.arm(self._timeout)
                yield dry_run(self._op, self._backend.place, batch[0])
                continue
            for job, verdict in zip(batch, self._together(batch), strict=True):
                if verdict.finding and len(batch) > 1:
                    # A neighbour's stray write may be the cause, but a rare fault is not excused.
                    again = self._repeated(replace(job, repeats=FLAKY_REPEATS))
                    verdict = again if again.finding else verdict
                elif verdict.status == Status.PASSED and job.repeats > 1:
                    verdict = self._repeated(replace(job, repeats=job.repeats - 1))
                yield verdict

    def _batches(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        """Jobs that can share one synchronisation."""
        batch: list[Job] = []
        for job in jobs:
            if job.dry and batch:
                yield batch
                batch = []
            batch.append(job)
            if (
                len(batch) == self._backend.cases_per_sync
                or job.dry
                or job.call.size > _BATCHED_ELEMENTS
            ):
                yield batch
                batch = []
        if batch:
            yield batch

    def _repeated(self, job: Job) -> Verdict:
        for _ in range(job.repeats):
            (verdict,) = self._together([job])
            if verdict.status != Status.PASSED:
                break
        return verdict

    def _together(self, jobs: Sequence[Job]) -> list[Verdict]:
        first, *later = self._builds
        attempts = self._run(jobs, first, Trial())
        verdicts = [self._verdict(job, first, a) for job, a in zip(jobs, attempts, strict=True)]
        for n, attempt in enumerate(attempts):
            if verdicts[n].finding and attempt.stage and not attempt.stage.is_exact:
                verdicts[n] = self._confirm(jobs[n], verdicts[n])
        for build in later:
            chosen = [
                n
                for n, verdict in enumerate(verdicts)
                if verdict.status == Status.PASSED and self._merits(build, jobs[n], attempts[n])
            ]
            if build == SIDE_STREAM:
                chosen = chosen[:1]  # only the first launch can overtake the delay
            reruns = self._run([jobs[n] for n in chosen], build, Trial()) if chosen else []
            for n, attempt in zip(chosen, reruns, strict=True):
                if (verdict := self._verdict(jobs[n], build, attempt, attempts[n])).finding:
                    verdicts[n] = _as_wrong_stream(verdict) if build == SIDE_STREAM else verdict
        return verdicts

    def _confirm(self, job: Job, verdict: Verdict) -> Verdict:
        """A fault in a kernel's general form counts only if the form in real use has it too."""
        assert verdict.finding is not None
        # Once for each fault, or every step of shrinking would wait for the compiler.
        if (self._op, verdict.finding.kind, verdict.finding.lines) not in _confirmed:
            verdict = self._repeated(replace(job, thorough=True))
            if verdict.finding:
                _confirmed.add((self._op, verdict.finding.kind, verdict.finding.lines))
        return verdict

    def _merits(self, build: str, job: Job, attempt: Attempt) -> bool:
        assert attempt.stage is not None
        small = job.call.size <= DEBUG_ELEMENTS
        if build == SIDE_STREAM:  # a kv.Kernel is given the right stream; a library must pass it on
            return (
                bool(self._op.framework)
                and small
                and not (job.call.is_empty or job.call.is_far_flung)
            )
        small &= attempt.stage.threads <= DEBUG_THREADS
        return attempt.stage.has_debug_build and (small or job.thorough)

    def _run(self, jobs: Sequence[Job], build: str, trial: Trial) -> list[Attempt]:
        self._backend.begin(build, trial)
        attempts = [lay_out(self._op, self._backend, job) for job in jobs]
        self._backend.operands_ready()
        for job, attempt in zip(jobs, attempts, strict=True):
            watchdog.arm(self._timeout)
            call_launcher(self._op, job, attempt)
        self._backend.finish()
        watchdog.arm(0)
        for attempt in attempts:
            attempt.collect()
            if attempt.stage:
                attempt.stage.release()
        return attempts

    def _verdict(
        self, job: Job, build: str, attempt: Attempt, passed: Attempt | None = None
    ) -> Verdict:
        hazards = self._backend.hazards()
        stage = attempt.stage
        counts = (
            (stage.launches, stage.most_blocks, tuple(stage.configurations))
            if stage
            else (0, 0, ())
        )
        place = self._backend.place
        finding = attempt.fault
        wrong: tuple[Array, ...] = ()
        if finding is None and attempt.status != Status.PASSED:
            return Verdict(attempt.status, None, place, build, *counts)
        if finding is None and not (passed and passed.outcome() == attempt.outcome()):
            comparison = compare_outputs(self._op, job, attempt.got)
            finding, wrong = comparison.finding, comparison.wrong
        if finding is not None:
            hazards = [h for h in hazards if h.finding.kind.precedence <= finding.kind.precedence]
        if hazards:

            def rerun(trial: Trial) -> tuple[Attempt, list[Hazard]]:
                return self._run([job], build, trial)[0], self._backend.hazards()

            finding = blame(attempt, hazards, job.call.poison, rerun) or finding
        if finding is None:
            return Verdict(Status.PASSED, None, place, build, *counts)
        if stage and stage.settings:
            told = "\n".join([finding.message, *dict.fromkeys(stage.settings)])
            finding = replace(finding, message=told)
        return Verdict(Status.FAILED, _quoted(finding), place, build, *counts, attempt.got, wrong)


def _quoted(finding: Finding) -> Finding:
    lines = [replace(at, text=linecache.getline(at.file, at.line).strip()) for at in finding.lines]
    return replace(finding, lines=tuple(lines))


def _as_wrong_stream(verdict: Verdict) -> Verdict:
    assert verdict.finding is not None
    message = (
        f"right on the default stream, but under another current stream {verdict.finding.message}"
    )
    return replace(verdict, finding=Finding(Kind.WRONG_STREAM, message))
