"""The search. `check`, pytest, `fuzz` and `mutate` run this loop, and follow its events."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from kernelvet.generate.constants import launcher_constants, worth_trying
from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import OVER_MEMORY, CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.model.errors import CannotCheck, OutOfTime
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Kind
from kernelvet.model.job import Status, Verdict
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.model.tally import Tally
from kernelvet.reports.reproducer import Reproducer
from kernelvet.search.architectures import Architectures
from kernelvet.search.budget import DEFAULT_CASES, LEAST_CASES, Budget
from kernelvet.search.crosscheck import CrossCheck
from kernelvet.search.events import Event, Found, Judged, Replayed, Triaged
from kernelvet.search.evidence import Evidence
from kernelvet.search.history import History
from kernelvet.search.known import KnownFaults
from kernelvet.search.partial_runs import PartialRuns
from kernelvet.search.pipeline import Pipeline
from kernelvet.search.replay import replay_on
from kernelvet.search.runner import Runner
from kernelvet.search.triage import Triage

_MOST_UNCOUNTED_IN_A_ROW = 2000
_ROUND_EVERY = 20_000  # cases between rounds of new processes and partial runs
_PROCESSES_AT_ONCE = 4
_FIRST_WORKS = 16
_HOST_WORK_AN_ELEMENT = 50  # of the reference and the comparison, in the emulator's units


class Search:
    """For faults in one op. `calls` may add to the plan's calls, as a fuzzer does."""

    def __init__(
        self, runner: Runner, seed: int, calls: Callable[[Plan], Iterator[Drawn]] = iter
    ) -> None:
        self.runner = runner
        self.tally = Tally()
        self.generator = CallGenerator(runner.op, seed, runner.place.is_gpu)
        self.error: CannotCheck | None = None  # that ended it
        self.known = KnownFaults(runner.options.keep_going)
        self._plan = Plan(self.generator)
        self._evidence = Evidence(
            runner.op, self.tally, runner.place, is_chosen=not runner.may_emulate
        )
        runner.may_be_cpu_code &= not self.tally.kernels  # those that its code names
        self._crosscheck = CrossCheck(runner, self.tally) if runner.place.is_gpu else None
        self._executor = self._crosscheck or Architectures(runner, self.tally)
        self._pipeline = Pipeline(self._executor, filter(self._is_wanted, calls(self._plan)))
        self._history = History()
        self._constants = launcher_constants(runner.op)
        self._works: list[int] = []
        self._work = self._uncounted = self._rounds = self._planned = 0
        self._too_slow = float("inf")  # elements
        self._is_exhausted = False
        self.generator.constants = worth_trying(self._constants)
        self.tally.generated.update(dict.fromkeys(self._plan.promised, 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pause()
        if self._crosscheck:
            self._crosscheck.abandon_sample()

    def pause(self) -> None:
        """Ends its processes. The search can still go on, in new ones."""
        self._pipeline.stop()
        self._history = History()

    @property
    def is_over(self) -> bool:
        return self._is_exhausted or self.known.is_enough or bool(self.tally.errors)

    def replay(self, saved: Mapping[Path, Reproducer]) -> Iterator[Event]:
        """Reports the saved failures that still occur, so that they are not found again."""
        for file, stored in saved.items():
            was_emulated = self._crosscheck and stored.place == str(EMULATOR)
            runner = replace(self.runner, place=EMULATOR) if was_emulated else self.runner
            try:
                failure = replay_on(runner, stored, file, tally := Tally())
            except CannotCheck as error:
                self.tally.notes[f"{file.name} was not replayed: {error}"] = 1
                continue
            if failure and not self.known.is_enough:
                self.tally.add(tally)
                self._learn(failure)
                yield Replayed(failure)

    def events(self, budget: Budget) -> Iterator[Event]:
        """Until the budget is spent, or the search is over. Errors end it, and go to the tally."""
        started, self.runner.deadline = time.monotonic(), budget.deadline
        try:
            with suppress(OutOfTime):
                while not self.is_over and (left := self._cases_left(budget)) > 0:
                    yield from self._step(budget, left)
            with suppress(OutOfTime):
                yield from self._judge_emulated_sample()
        except CannotCheck as error:
            self.error = error
            self.tally.errors[str(error)] = 1
        finally:
            self.tally.seconds += time.monotonic() - started

    def run(self, drawn: Drawn) -> Iterator[Event]:
        """One call that is no part of the plan, in a search on a GPU."""
        self._executor.submit([drawn.job])
        yield from self._judge([(drawn, self._executor.collect()[0])], Feedback(), self._history)

    @property
    def _is_plan_done(self) -> bool:
        return self._rounds > 0 and self._pipeline.judged >= self._planned

    def _cases_left(self, budget: Budget) -> float:
        return budget.cases_left(self.tally, self._work, self._is_plan_done)

    def _step(self, budget: Budget, left: float) -> Iterator[Event]:
        is_due = self.tally.cases >= LEAST_CASES + self._rounds * _ROUND_EVERY
        if not (is_due and self._plan.is_drawn):
            batch = self._pipeline.next_batch(left, budget.deadline)
            if self._crosscheck:
                self._crosscheck.sample(batch)
            yield from self._judge(batch, self._executor.coverage, self._history)
            if self.tally.cases >= DEFAULT_CASES:
                yield from self._judge_emulated_sample()
            if batch and self._uncounted < _MOST_UNCOUNTED_IN_A_ROW:
                return
            self._is_exhausted = True
            if self._rounds or not self.tally.cases:
                return
        yield from self._open_new_processes(budget)

    def _judge_emulated_sample(self) -> Iterator[Event]:
        if self._crosscheck and not self.known.is_enough and (sample := self._crosscheck.finish()):
            yield from self._judge(*sample, self._history)

    def _open_new_processes(self, budget: Budget) -> Iterator[Event]:
        """A cache is keyed by its first call, which only a new process can choose."""
        home = (self._crosscheck and self._crosscheck.emulator) or self.runner
        sequences = self._plan.first_call_sequences()
        while group := list(itertools.islice(sequences, _PROCESSES_AT_ONCE)):
            left, started = self._cases_left(budget), []
            with ExitStack() as stack:
                for sequence in group:
                    wanted = list(filter(self._is_wanted, sequence))
                    if calls := wanted[: int(min(left, len(wanted)))]:
                        runner = stack.enter_context(replace(home, deadline=budget.deadline))
                        runner.submit([drawn.job for drawn in calls])
                        started.append((calls, runner))
                        left -= len(calls)
                ended = [zip(calls, runner.collect(), strict=False) for calls, runner in started]
            for pairs in ended:
                # They count for the place of the search, whichever stood in for it.
                here = [
                    (d, v if v.finding else replace(v, place=self.runner.place)) for d, v in pairs
                ]
                yield from self._judge(here, Feedback(), History())
                if self.known.is_enough:
                    return
            if left <= 0:
                return
        if self.tally.launches:
            yield from self._run_in_part(budget)
        self._rounds += 1
        self._planned = self._planned or self._pipeline.drawn

    def _run_in_part(self, budget: Budget) -> Iterator[Event]:
        runner = replace(self.runner, deadline=budget.deadline)
        with PartialRuns(runner, self.generator, self.tally, self.known) as runs:
            yield from runs.events()
        self._waive_known_faults()

    def _is_wanted(self, drawn: Drawn) -> bool:
        call = drawn.job.call
        if call.size >= self._too_slow:
            self.tally.count(call, Verdict(Status.TOO_LARGE), drawn.traits)
            return False
        return self.known.admits(call)

    def _judge(
        self, batch: list[tuple[Drawn, Verdict]], coverage: Feedback, history: History
    ) -> Iterator[Event]:
        self.tally.cover(coverage)
        if not coverage.compared <= self._constants:
            self._constants |= coverage.compared
            self.generator.constants = worth_trying(self._constants)
        for drawn, verdict in batch:
            self._evidence.add(drawn.job, verdict)
            for failed, its_verdict in self._evidence.believed(drawn, verdict):
                number = self.tally.cases + 1
                strict = self.runner.options.strict
                found = Failure(self.runner.target, (failed.job,), its_verdict, strict, number)
                if self.known.is_worth_shrinking(found):
                    yield Found(found)
                    failure = self._triage(failed, found, history)
                    if failure is None:
                        verdict = Verdict(Status.TOO_LARGE)
                    yield Triaged(found, failure if failure and self._learn(failure) else None)
            self._count(drawn, verdict, history)
            if self.known.is_enough:
                break
        yield Judged(batch, coverage)

    def _count(self, drawn: Drawn, verdict: Verdict, history: History) -> None:
        call = drawn.job.call
        self.tally.count(call, verdict, drawn.traits)
        history.add(drawn, verdict)
        self._work += verdict.work + _HOST_WORK_AN_ELEMENT * call.size
        self._plan.compiling_calls += verdict.activity.has_compiled
        self._uncounted += not verdict.status.is_compared
        if verdict.status.is_compared:
            self._plan.reached |= drawn.traits
        if (
            verdict.status in (Status.PASSED, Status.REJECTED, Status.DECLINED)
            and not call.is_empty
        ):
            self.generator.accepted.note(drawn.extents, verdict.status == Status.PASSED)
        if verdict.status.is_compared and not call.is_empty:  # an op may take only empty calls
            self._uncounted = 0
            if len(self._works) < _FIRST_WORKS:
                self._works.append(verdict.work)
                self._plan.tiny_work = statistics.median_low(self._works)

    def _triage(self, drawn: Drawn, found: Failure, history: History) -> Failure | None:
        self.pause()  # what failed may have left the process in any state
        triage = Triage(self.generator, history, self.known.accepts, found)
        failure = triage.run(self.runner, drawn)
        if triage.slow_size is not None:
            self._too_slow = min(self._too_slow, max(triage.slow_size // 2, 2))
        elif failure is None and found.finding.kind == Kind.HANG:  # as when a library compiles
            note = "A call passed the timeout once, and never again in a new process."
            self.tally.notes[note] = 1
        return failure

    def _learn(self, failure: Failure) -> bool:
        is_new = self.known.add(failure)
        self._waive_known_faults()
        return is_new

    def _waive_known_faults(self) -> None:
        self.runner.options = replace(self.runner.options, waivers=self.known.waivers)

    def conclude(self, is_last: bool = True) -> None:
        """Adds to the tally what a pass must own up to, were the search to end here."""
        if (
            (error := self._evidence.doubt())
            and not self.tally.errors
            and (self.is_over or is_last)
        ):
            self.error, self.tally.errors[str(error)] = error, 1
        tally, op = self.tally, self.runner.op
        for trait, status in self._plan.undrawable.items():
            tally.obstacles[f"{trait}|{status}"] = 1
        if tally.cases == tally.empty:
            tally.uncounted |= self.generator.dropped
        notes = {
            f"Not tried: negative strides, which {op.framework} cannot express.": (
                not self.generator.maker.may_reverse
            ),
            "The budget ended before the plan did, so some kinds of call were not tried.": (
                not (self._is_plan_done or self.is_over)
            ),
            "Not tried: some large shapes, on which the reference needed too much memory.": (
                OVER_MEMORY in self.generator.dropped
            ),
            "The search ended early: it found no more valid, distinct cases.": self._is_exhausted,
        }
        for note, holds in notes.items():
            tally.notes[note] = int(holds)
        tally.notes = +tally.notes
        if self._crosscheck and (caveat := self._crosscheck.caveat()):
            tally.notes[caveat] = 1
