"""From a call that failed to a confirmed, shrunk and explained failure."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import CallGenerator
from kernelvet.model.errors import CannotCheck, OutOfTime
from kernelvet.model.finding import Kind
from kernelvet.model.job import Job, Verdict
from kernelvet.model.result import Failure
from kernelvet.search import explain
from kernelvet.search.confirming import Confirmation, Recurrence, confirm, ends_in_a_finding
from kernelvet.search.crosscheck import FATAL, is_better_shrunk_there, second_opinion
from kernelvet.search.history import History
from kernelvet.search.runner import Runner
from kernelvet.search.shrinking import Shrinker

_SHRINK_SECONDS, _LEAST_SHRINK_SECONDS, _CONFIRM_SECONDS = 60, 5, 5
_HANG_SECONDS_WHILE_SHRINKING = 1.0
_MOST_SHRUNK_ELEMENTS = 2**28
_SIMPLER_WORK = 4  # a simpler case that needs many times the first's is not worth waiting for


@dataclass
class Triage:
    """Of one failure. `accepts` says whether a simpler failure may take its place."""

    generator: CallGenerator
    history: History
    accepts: Callable[[Failure], bool]
    failure: Failure
    slow_size: int | None = None  # of a call that passed the timeout, and was only slow

    def run(self, runner: Runner, drawn: Drawn) -> Failure | None:
        """None if the op is not at fault: it was only slow, or kernelvet had upset its state."""
        if drawn.job.call.size > _MOST_SHRUNK_ELEMENTS:
            return self._noted(
                "Not shrunk or confirmed: each run of a case this large takes too long."
            )
        now = time.monotonic()
        until = min(now + _SHRINK_SECONDS, max(runner.deadline, now + _LEAST_SHRINK_SECONDS))
        deadline = max(runner.deadline, until + _CONFIRM_SECONDS)
        runner = replace(runner, deadline=deadline, is_quiet=True)
        try:
            return self._run(runner, drawn, until)
        except OutOfTime:
            return self._noted("The time ran out before it was shrunk and confirmed.")
        except CannotCheck as error:
            return self._noted(f"Not shrunk or confirmed, as a rerun could not be checked: {error}")

    def _noted(self, *notes: str) -> Failure:
        self.failure = replace(self.failure, notes=(*self.failure.notes, *notes))
        return self.failure

    def _run(self, runner: Runner, drawn: Drawn, until: float) -> Failure | None:
        found = self.failure
        drawn = drawn.with_job(refuted=found.verdict)
        runner = replace(runner, place=found.verdict.place or runner.place)
        runner.architecture = found.verdict.architecture or runner.architecture
        emulated = second_opinion(runner, drawn.job) if runner.place.is_gpu else None
        if emulated and emulated.place and is_better_shrunk_there(found.verdict, emulated):
            self.failure = replace(found, verdict=emulated)
            self._noted(f"First seen on {runner.place}: {found.finding.message}.")
            runner = replace(runner, place=emulated.place)
        timed_out = self.failure.finding.kind == Kind.HANG and self.failure.verdict.build is None
        timeout = _HANG_SECONDS_WHILE_SHRINKING if timed_out else runner.options.timeout
        with runner, runner.with_options(timeout=min(timeout, runner.options.timeout)) as hasty:
            confirmed = confirm(
                hasty, self.generator, drawn, self.failure.verdict, self.history, until
            )
            recurrence = confirmed.recurrence
            if recurrence == Recurrence.AFTER_AN_UNFINISHED_CALL:
                return None
            self._take([call.job for call in confirmed.calls], confirmed.verdict, confirmed)
            if recurrence == Recurrence.NEVER:
                return None if timed_out else self._noted(explain.recurrence(recurrence, 1))
            is_isolated = recurrence == Recurrence.IN_A_NEW_PROCESS
            simplest = self._shrink(hasty, confirmed, is_isolated, until)
            if not self._replays(runner):
                if timed_out:
                    self.slow_size = max(call.job.call.size for call in confirmed.calls)
                    return None
                if recurrence == Recurrence.ALWAYS:
                    # The other candidates had left state behind, which the simplest one needed.
                    simplest = self._shrink(hasty, confirmed, is_isolated := True, until)
                if not self._replays(runner):
                    self._noted(explain.recurrence(Recurrence.NEVER, 1))
            self._explain(hasty, found, recurrence, is_isolated, until)
            self._noted(*explain.of_the_example(runner, self.generator, [drawn, simplest]))
        return self.failure

    def _take(self, jobs: Sequence[Job], verdict: Verdict, confirmed: Confirmation) -> None:
        *earlier, last = _as_confirmed(jobs, confirmed)
        jobs = (*earlier, replace(last, refuted=verdict))
        self.failure = replace(self.failure, jobs=jobs, verdict=verdict)

    def _shrink(
        self, runner: Runner, confirmed: Confirmation, is_isolated: bool, until: float
    ) -> Drawn:
        def failure_of(given: Sequence[Job]) -> Verdict | None:
            jobs = _as_confirmed(given, confirmed)
            verdicts = runner.run_anew(jobs) if is_isolated else [runner.run(jobs[0])]
            if len(verdicts) < len(jobs) or not ends_in_a_finding(verdicts):
                return None
            simpler = replace(self.failure, jobs=jobs, verdict=verdicts[-1])
            return simpler.verdict if self.accepts(simpler) else None

        shrinker = Shrinker(self.generator, failure_of, confirmed.calls, confirmed.verdict, until)
        shrinker.shrink()
        self._take([call.job for call in shrinker.calls], shrinker.verdict, confirmed)
        self.failure = replace(self.failure, shrink_runs=self.failure.shrink_runs + shrinker.runs)
        return shrinker.calls[-1]

    def _replays(self, runner: Runner) -> bool:
        """Whether it fails in a new process, as `kernelvet replay` runs it."""
        *earlier, last = self.failure.jobs
        verdict = runner.run_anew([*earlier, replace(last, thorough=True)])[-1]
        if verdict.finding and verdict.finding.kind == Kind.HANG:  # with its true timeout
            self.failure = replace(self.failure, verdict=verdict)
        return verdict.finding is not None

    def _explain(
        self,
        runner: Runner,
        found: Failure,
        recurrence: Recurrence,
        is_isolated: bool,
        until: float,
    ) -> None:
        failure = self.failure
        self._noted(*filter(None, [explain.recurrence(recurrence, len(failure.jobs))]))
        self._noted(
            *explain.precision(runner.op, [found, failure]), *explain.remarks(runner, failure)
        )
        if failure.finding.kind in FATAL and runner.place.is_gpu:
            return
        if time.monotonic() < until:  # else each run is slow, and the case is not yet simple
            self.failure = replace(self.failure, cures=explain.cures(runner, failure, is_isolated))
        if runner.setup and runner.setup.is_needed and not _fails_as_declared(runner, failure):
            self._noted(
                "The reproducer does not replay: it lacks what the caller set up after importing "
                f"{failure.target.path.partition('::')[0]}."
            )


def _as_confirmed(jobs: Sequence[Job], confirmed: Confirmation) -> tuple[Job, ...]:
    """Run as those were that showed the failure."""
    first = confirmed.calls[-1].job
    limit = _SIMPLER_WORK * max(call.job.work_limit for call in confirmed.calls)
    *earlier, last = (replace(job, work_limit=limit, once=True) for job in jobs)
    return *earlier, replace(last, once=False, repeats=first.repeats)


def _fails_as_declared(runner: Runner, failure: Failure) -> bool:
    try:
        with replace(runner, setup=None) as plain:
            return plain.run_anew(failure.jobs)[-1].finding is not None
    except CannotCheck:  # its file has no op of that name
        return False
