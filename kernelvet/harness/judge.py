"""From jobs to verdicts, on one back end."""

import linecache
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelvet.backends import watchdog
from kernelvet.backends.base import SIDE_STREAM, Backend
from kernelvet.harness.attempt import Attempt
from kernelvet.harness.hazards import blame
from kernelvet.harness.stand_in import runs_extensions
from kernelvet.model.feedback import Hazard, Trial
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job, RunOptions, Status, Verdict
from kernelvet.model.op import Op
from kernelvet.model.waiver import Waiver, waiver_for
from kernelvet.oracle.compare import Comparison, compare_outputs
from kernelvet.oracle.precision import allowing_tf32, narrow_arithmetic

# The -G build runs many times slower, and what only it reveals shows on small calls.
DEBUG_THREADS = 2**13
DEBUG_ELEMENTS = 2**14
_DEBUG_SLOWDOWN = 8
# Calls larger than this are not worth batching, and would crowd the back end's memory.
_BATCHED_ELEMENTS = 2**18
FLAKY_REPEATS = 20

_NO_TRIAL = Trial()

_confirmed: set[object] = set()
_ordered: set[object] = set()  # the launches of calls that were right on a side stream


class Judge:
    """Calls the op in each build that is worth it, and compares what it gave."""

    def __init__(self, op: Op, backend: Backend, options: RunOptions) -> None:
        self._op = op
        self._backend = backend
        self._timeout = options.timeout
        self._builds = backend.builds if options.all_builds else backend.builds[:1]
        self._waivers = (*op.allow, *options.waivers)
        self._waived: dict[Waiver, None] = {}
        self._runs: Counter[int] = Counter()  # by the id of the call
        self._work = 0
        backend.substitute(options.mutants)
        backend.strict = options.strict
        backend.tolerates = self._is_waived

    def verdicts(self, jobs: Sequence[Job]) -> Iterator[Verdict]:
        for batch in self._batches(jobs):
            for job, verdict in zip(batch, self._together(batch), strict=True):
                verdict = self._settled(job, verdict, is_alone=len(batch) == 1)
                if verdict.finding and self._is_waived(verdict.finding):
                    verdict = replace(verdict, status=Status.WAIVED, finding=None)
                verdict.runs, verdict.work = self._runs.pop(id(job.call), 1), self._work
                verdict.waived = tuple(self._waived)
                yield verdict
                self._work, self._waived = 0, {}

    def _is_waived(self, finding: Finding) -> bool:
        if waiver := waiver_for(finding, self._waivers):
            self._waived[waiver] = None
        return waiver is not None

    def _batches(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        """Jobs that can share one synchronisation."""
        batch: list[Job] = []
        for job in jobs:
            batch.append(job)
            if (
                len(batch) == self._backend.cases_per_sync
                or job.once
                or job.call.size > _BATCHED_ELEMENTS
            ):
                yield batch
                batch = []
        if batch:
            yield batch

    def _settled(self, job: Job, verdict: Verdict, is_alone: bool) -> Verdict:
        """The verdict after whatever further calls the job asks for."""
        if verdict.finding and not is_alone:
            # A neighbour's stray write may be the cause, but a rare fault is not excused.
            again = self._repeated(job, FLAKY_REPEATS)
            return again if again.finding else verdict
        if verdict.status == Status.PASSED and job.repeats > 1:
            verdict = self._repeated(job, job.repeats - 1)
        if verdict.status == Status.PASSED and job.call.config is None:
            count = max((count for _, count in verdict.activity.configs.values()), default=1)
            others = (replace(job, call=replace(job.call, config=n)) for n in range(1, count))
            verdicts = (self._repeated(other, job.repeats) for other in others)
            return next((other for other in verdicts if other.finding), verdict)
        return verdict

    def _repeated(self, job: Job, times: int) -> Verdict:
        for _ in range(times):
            (verdict,) = self._together([job])
            if verdict.status != Status.PASSED:
                break
        return verdict

    def _together(self, jobs: Sequence[Job]) -> list[Verdict]:
        first, *later = self._builds
        attempts = self._run(jobs, first, _NO_TRIAL)
        verdicts = [self._confirmed(a.job, self._verdict(a, first)) for a in attempts]
        for build in later:
            chosen = [
                n
                for n, verdict in enumerate(verdicts)
                if verdict.status == Status.PASSED and self._merits(build, attempts[n])
            ]
            if build == SIDE_STREAM:
                chosen = chosen[:1]  # only the first launch can overtake the delay
            reruns = self._run([jobs[n] for n in chosen], build, _NO_TRIAL) if chosen else []
            for n, attempt in zip(chosen, reruns, strict=True):
                verdict = self._verdict(attempt, build, attempts[n])
                if build == SIDE_STREAM:
                    verdict = self._on_side_stream(jobs[n], verdict)
                if verdict.finding:
                    verdicts[n] = verdict
        return verdicts

    def _on_side_stream(self, job: Job, verdict: Verdict) -> Verdict:
        """With a waiver, the pass on the default stream stands."""
        finding = verdict.finding
        if finding and finding.kind != Kind.WRONG_STREAM:
            first = self._builds[0]
            for _ in range(FLAKY_REPEATS):  # it may have been right there only by chance
                if (again := self._verdict(self._run([job], first, _NO_TRIAL)[0], first)).finding:
                    return again
            message = "right on the default stream, but under another current stream "
            finding = Finding(Kind.WRONG_STREAM, message + finding.message)
        if finding and not self._is_waived(finding):
            return replace(verdict, finding=finding)
        _ordered.add(frozenset(verdict.activity.geometries))
        return replace(verdict, finding=None)

    def _confirmed(self, job: Job, verdict: Verdict) -> Verdict:
        """A fault in a kernel's general form counts only if the form in real use has it too."""
        finding = verdict.finding
        if finding is None or verdict.activity.is_specialised or job.once:
            return verdict
        # Once for each fault, or every step of shrinking would wait for the compiler.
        if (finding.kind, finding.lines) not in _confirmed:
            verdict = self._repeated(replace(job, thorough=True), job.repeats)
            if verdict.finding:
                _confirmed.add((verdict.finding.kind, verdict.finding.lines))
        return verdict

    def _merits(self, build: str, attempt: Attempt) -> bool:
        job, activity = attempt.job, attempt.activity
        if job.once:
            return False
        if build == SIDE_STREAM:
            return self._merits_side_stream(attempt)
        is_small = job.call.size <= DEBUG_ELEMENTS and activity.threads <= DEBUG_THREADS
        is_due = job.thorough or (is_small and not job.skips_debug_build)
        return activity.has_debug_build and is_due

    def _merits_side_stream(self, attempt: Attempt) -> bool:
        """A kv.Kernel is given the right stream, but a library must pass it on."""
        op, call, activity = self._op, attempt.job.call, attempt.activity
        if self._backend.place.is_emulator:  # which sees the order, so that once is enough
            if op.framework != "torch" or not activity.launches or not runs_extensions():
                return False
            if frozenset(activity.geometries) in _ordered:
                return False
        elif not (op.framework or activity.passes_stream) or call.size > DEBUG_ELEMENTS:
            return False
        is_benchmark = op.example and op.example.is_benchmark
        return not (is_benchmark or call.is_empty or call.has_huge_strides)

    def _run(self, jobs: Sequence[Job], build: str, trial: Trial) -> list[Attempt]:
        backend = self._backend
        is_rerun = build != self._builds[0] or trial is not _NO_TRIAL
        backend.work_limit = jobs[0].work_limit * (_DEBUG_SLOWDOWN if is_rerun else 1)
        backend.partial = jobs[0].call.partial
        backend.begin(build, trial)
        attempts = [Attempt.laid_out(self._op, job, backend) for job in jobs]
        backend.operands_ready()
        for attempt in attempts:
            watchdog.arm(self._timeout)
            attempt.call()
            self._runs[id(attempt.job.call)] += 1
        backend.finish()
        watchdog.arm(0)
        self._work += backend.work
        for attempt in attempts:
            attempt.collect()
        return attempts

    def _verdict(self, attempt: Attempt, build: str, passed: Attempt | None = None) -> Verdict:
        job, hazards = attempt.job, self._backend.hazards()
        ended = (self._backend.place, build, attempt.activity)
        if attempt.fault is None and attempt.status != Status.PASSED:
            return Verdict(attempt.status, None, *ended, attempt.reason)
        comparison = Comparison(attempt.fault)
        if attempt.fault is None and not (passed and passed.outcome() == attempt.outcome()):
            comparison = self._compare(attempt)
        finding = comparison.finding
        if finding is not None:
            hazards = [h for h in hazards if h.finding.kind.precedence <= finding.kind.precedence]
        if hazards and not (job.once or job.call.partial):

            def rerun(trial: Trial) -> tuple[object, list[Hazard]]:
                return self._run([job], build, trial)[0].outcome(), self._backend.hazards()

            # A known hazard explains a wrong result, but it does not stop a right one from passing.
            blamed = blame(attempt.outcome(), hazards, rerun, job.call.poison)
            if blamed and not (finding is None and self._is_waived(blamed)):
                finding = blamed
        if finding is None:
            judged, unjudged = comparison.judged, comparison.unjudged
            return Verdict(Status.PASSED, None, *ended, judged=judged, unjudged=unjudged)
        return self._failed(attempt, Verdict(Status.FAILED, finding, *ended), comparison)

    def _compare(self, attempt: Attempt) -> Comparison:
        job, known = attempt.job, attempt.job.refuted
        if known and known.mismatch and attempt.gave(known.got):
            return Comparison(known.mismatch, known.wrong)
        comparison = compare_outputs(self._op, job, attempt.got)
        if comparison.wrong and attempt.workspace:
            ptx = (launch.ptx for launch in attempt.workspace.launched.values())
            if tolerant := allowing_tf32(self._op, ptx):
                return compare_outputs(tolerant, job, attempt.got)
        return comparison

    def _failed(self, attempt: Attempt, verdict: Verdict, comparison: Comparison) -> Verdict:
        """With all that a report needs."""
        finding, workspace = verdict.finding, attempt.workspace
        assert finding is not None
        assert workspace is not None
        lines = [
            replace(at, text=linecache.getline(at.file, at.line).strip()) for at in finding.lines
        ]
        message = "\n".join([finding.message, *dict.fromkeys(workspace.remarks)])
        launches = workspace.launched.values() if comparison.wrong else ()
        return replace(
            verdict,
            finding=replace(finding, message=message, lines=tuple(lines)),
            got=attempt.got,
            wrong=comparison.wrong,
            mismatch=comparison.finding if comparison.wrong else None,
            arithmetic=frozenset().union(*(narrow_arithmetic(each.ptx) for each in launches)),
        )
