"""Calls too large to run whole, which show a launch past CUDA's limits or an index that wraps.

They run on the emulator, and in a process of their own, since they leave the op's state half made.
"""

import bisect
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.extrapolation import Dim
from kernelvet.generate.generator import CallGenerator, call_key
from kernelvet.generate.partial import PARTIAL_WORK
from kernelvet.generate.partial_plan import (
    PAST_32_BITS,
    PAST_GRID_LIMITS,
    WITHIN_32_BITS,
    PartialPlan,
    Planned,
    Size,
)
from kernelvet.model.errors import CannotCheck, OutOfTime
from kernelvet.model.feedback import Feedback
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.model.tally import Tally
from kernelvet.search import explain
from kernelvet.search.budget import alarm
from kernelvet.search.confirming import Recurrence
from kernelvet.search.events import Event, Found, Judged, Triaged
from kernelvet.search.known import KnownFaults
from kernelvet.search.runner import Runner

T = TypeVar("T")

_MOST_SECONDS = 3.0  # of the launcher's own, which may loop over a dim
_MOST_CUT_SHORT = 3  # calls of one size, after which the others are left out
_NOTE = "This is a partial run: only a few blocks ran, on tensors that were given no memory."


class PartialRuns:
    """One round of them. They add to the search's tally, but not to its count of cases."""

    def __init__(
        self, runner: Runner, generator: CallGenerator, tally: Tally, known: KnownFaults
    ) -> None:
        self._runner = replace(runner, place=EMULATOR, is_quiet=True)
        self._usual_options = runner.options
        self._short_timeout = replace(
            runner.options, timeout=min(runner.options.timeout, _MOST_SECONDS)
        )
        self._generator, self._tally, self._known = generator, tally, known
        self._runs = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()

    def events(self) -> Iterator[Event]:
        plan = self._in_time(lambda: PartialPlan(self._generator))
        known, generated = self._known, self._tally.generated
        yield from self._of_size(plan, PAST_GRID_LIMITS)
        for size in PAST_32_BITS:
            if self._generator.op.index_bits > 32 and not known.is_within_32_bits:
                yield from self._of_size(plan, size)
        if known.is_within_32_bits or not generated[PAST_32_BITS[0].trait]:
            yield from self._of_size(plan, WITHIN_32_BITS)

    def _of_size(self, plan: PartialPlan, size: Size) -> Iterator[Event]:
        work_limit, cut_short = PARTIAL_WORK, 0
        for planned in self._in_time(lambda: list(plan.of_size(size))):
            if self._known.is_enough or cut_short == _MOST_CUT_SHORT:
                return
            if (drawn := planned.drawn()) is None:
                self._tally.count_partial_run(Verdict(Status.TOO_LARGE), planned.traits)
                continue
            job = replace(drawn.job, work_limit=work_limit)
            verdict = self._run(planned, job)
            work_limit = max(work_limit - 2 * verdict.work, PARTIAL_WORK // 10)
            if verdict.finding and not self._is_for_its_size(planned, job):
                verdict = Verdict(Status.TOO_LARGE)
            cut_short += verdict.status == Status.TOO_LARGE
            self._tally.count_partial_run(verdict, planned.traits)
            yield Judged([(drawn, verdict)], Feedback())
            found = self._failure(drawn.job, verdict)
            if verdict.finding and self._known.is_worth_shrinking(found):
                yield Found(found)
                failure = self._shrunk(planned, found)
                yield Triaged(found, failure if self._known.add(failure) else None)
                return

    def _in_time(self, draw: Callable[[], T]) -> T:
        """For a step that calls the reference, which may be slow."""
        with alarm() as interrupt_in:
            if self._runner.deadline < math.inf:
                interrupt_in(self._runner.deadline - time.monotonic())
            return draw()

    def _run(self, planned: Planned, job: Job) -> Verdict:
        self._runs += 1
        runner = self._runner
        try:
            if not runner.is_started and (tiny := _at_its_smallest(planned)):
                runner.options = self._usual_options  # a first call may import for seconds
                runner.run(tiny.job)
            runner.options = self._short_timeout
            return runner.run(job)
        except CannotCheck:  # such as a kernel that only the GPU can run
            return Verdict(Status.TOO_LARGE)

    def _failure(self, job: Job, verdict: Verdict) -> Failure:
        runner = self._runner
        return Failure(runner.target, (job,), verdict, runner.options.strict, self._tally.cases + 1)

    def _is_for_its_size(self, planned: Planned, job: Job) -> bool:
        """Not for a shape that was guessed wrongly, nor for a result that was never computed."""
        sure = planned.drawn(be_sure=True)
        if sure is None or call_key(sure.job.call) != call_key(job.call):
            return False
        tiny = _at_its_smallest(planned)
        return not (tiny and self._run(planned, tiny.job).finding)

    def _shrunk(self, planned: Planned, found: Failure) -> Failure:
        """Each dim in turn is cut to the least with which the call fails in the same way."""
        best, self._runs = found, 0

        def fails(dim: Dim, n: int) -> bool:
            nonlocal best, planned
            shorter = replace(planned, point={**planned.point, dim: n})
            if (drawn := shorter.drawn()) is None:
                return False
            finding = (verdict := self._run(shorter, drawn.job)).finding
            if finding is None or finding.kind != found.finding.kind:
                return False
            best, planned = self._failure(drawn.job, verdict), shorter
            return True

        notes = [_NOTE]
        with suppress(OutOfTime):
            for dim, n in sorted(planned.point.items(), key=lambda item: item[1]):
                if n > 1 and not fails(dim, 1):
                    bisect.bisect_left(range(n), True, lo=2, key=partial(fails, dim))
            self._runner.options = self._usual_options
            if not self._runner.run_anew([replace(best.job, thorough=True)])[-1].finding:
                notes.append(explain.recurrence(Recurrence.NEVER, 1))
        notes += [] if best.case.fits_index(32) else [explain.NEEDS_64_BITS]
        notes += example.notes if (example := self._runner.op.example) else ()
        return replace(best, notes=tuple(notes), shrink_runs=self._runs)


def _at_its_smallest(planned: Planned) -> Drawn | None:
    return replace(planned, point=planned.call.smallest).drawn()
