"""Fuzzing one op in one worker: the search, fed from a corpus, with its events sent home."""

import linecache
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path

from kernelvet.fuzzing import corpus, messages
from kernelvet.fuzzing.messages import Assignment, Message
from kernelvet.fuzzing.records import FailureRecord
from kernelvet.fuzzing.steering import steered_calls
from kernelvet.generate import past_32_bits
from kernelvet.generate.drawing import Drawn
from kernelvet.harness.judge import DEBUG_ELEMENTS
from kernelvet.isolation import heap
from kernelvet.model.errors import CannotCheck
from kernelvet.model.feedback import Feedback
from kernelvet.model.files import short_path
from kernelvet.model.job import Status
from kernelvet.model.place import EMULATOR
from kernelvet.model.result import Failure
from kernelvet.reports import reproducer
from kernelvet.reports.failure import describe_failure
from kernelvet.search.budget import Budget
from kernelvet.search.events import Event, Found, Judged, Replayed, Triaged
from kernelvet.search.loop import Search
from kernelvet.search.runner import Runner

_MOST_ENTRIES = 2000
_SECONDS_BETWEEN_TALLIES = 1
_GRACE_SECONDS = 5  # past the run's end and a timeout, for the calls in progress
_HUGE_SHARE = 0.3  # of the time


class Campaign:
    """It lasts the whole run, and takes turns with the other ops' campaigns."""

    def __init__(self, runner: Runner, assignment: Assignment, send: Callable[[Message], None]):
        self._name, self._send, self._folder = runner.target.path, send, Path(assignment.folder)
        texts = assignment.corpus[self._name]
        self._corpus, self._stored = [corpus.parse(text) for text in texts], set(texts)
        seed = assignment.seed << 32 | assignment.number
        self._search = Search(runner, seed, lambda plan: steered_calls(plan, self._corpus))
        self._saved = {
            Path(file): reproducer.parse(text, file)
            for file, text in assignment.reproducers[self._name].items()
        }
        self._reached: set[object] = set()
        self._sent_sources: set[str] = set()
        self._sent = time.monotonic()
        # One worker is enough: each such case takes most of the memory.
        wants_huge = assignment.with_huge_cases and assignment.number == 0 and runner.place.is_gpu
        self._huge_seconds, self._huge_count = 0.0 if wants_huge else math.inf, 0

    def take_turn(self, seconds: float, end_of_run: float) -> bool:
        """Whether it wants another."""
        search, saved, self._saved = self._search, self._saved, {}
        try:
            search.runner.start()
            pause = time.monotonic() + seconds
            self._follow(search.replay(saved))
            while not search.is_over:
                soon = min(pause, time.monotonic() + 5)
                deadline = max(end_of_run, pause) + search.runner.options.timeout + _GRACE_SECONDS
                self._follow(search.events(Budget(math.inf, math.inf, soon, deadline)))
                if time.monotonic() > pause:
                    break
                if self._huge_seconds < _HUGE_SHARE * search.tally.seconds and not search.is_over:
                    self._run_past_32_bits()
            search.conclude(is_last=time.monotonic() > end_of_run)
        except CannotCheck as error:
            search.tally.errors[str(error)] = 1
        finally:
            search.pause()
        self._send_tally()
        return not search.is_over

    def _follow(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Judged():
                    self._grow_corpus(event)
                    self._send_sources(event.coverage)
                case Found(failure):
                    self._send(messages.Unshrunk(*reproducer.render(failure)))
                case Triaged(found, None):
                    self._send(messages.FaultReport(None, None, reproducer.render(found)[0]))
                case Triaged(found, Failure() as failure):
                    self._report(failure, *reproducer.render(failure), reproducer.render(found)[0])
                case Replayed(Failure(reproducer=Path() as file) as failure):
                    self._report(failure, file.name)
            if time.monotonic() > self._sent + _SECONDS_BETWEEN_TALLIES:
                self._send_tally()
                heap.trim_now_and_then()

    def _run_past_32_bits(self) -> None:
        started, search = time.monotonic(), self._search
        limit = past_32_bits.LIMITS[self._huge_count % len(past_32_bits.LIMITS)]
        size, before = f"2^{limit.bit_length() - 1}", search.tally.cases
        search.runner.deadline = math.inf
        if drawn := past_32_bits.draw_past(search.generator, limit):
            self._follow(search.run(drawn))
        if search.tally.cases > before:
            note = f"Ran a case of over {size} elements."
        else:
            note = f"No case of over {size} elements fitted the op and the memory."
        search.tally.notes[note] += 1
        self._huge_count += 1
        self._huge_seconds += time.monotonic() - started

    def _grow_corpus(self, batch: Judged) -> None:
        """By the calls that launched a new geometry, or took a new branch."""
        passed = [(drawn, v) for drawn, v in batch.calls if v.status == Status.PASSED]
        for drawn, verdict in passed:
            if not verdict.activity.geometries <= self._reached:
                self._reached |= verdict.activity.geometries
                self._keep(drawn)
        if not (unclaimed := _branches(batch.coverage) - self._reached):
            return
        self._reached |= unclaimed
        # Rare, so the call that did it is found by running the batch again, one by one.
        with replace(
            self._search.runner, place=EMULATOR, is_quiet=True, deadline=math.inf
        ) as runner:
            for drawn, _ in passed:
                if unclaimed and drawn.job.call.size <= DEBUG_ELEMENTS:
                    runner.run(drawn.job, with_coverage=True)
                    if claimed := _branches(runner.coverage) & unclaimed:
                        unclaimed -= claimed
                        self._keep(drawn)

    def _keep(self, drawn: Drawn) -> None:
        text = corpus.text_of(drawn.recipe)
        if len(self._corpus) < _MOST_ENTRIES and text not in self._stored:
            self._stored.add(text)
            self._corpus.append(drawn.recipe)
            self._send(messages.CorpusEntry(self._name, text))

    def _report(
        self, failure: Failure, file: str, text: str | None = None, replaces: str | None = None
    ) -> None:
        report = describe_failure(replace(failure, reproducer=self._folder / file))
        fault = FailureRecord(
            **asdict(failure.signature),
            op=self._name,
            size=failure.case.size,
            file=file,
            report=report,
        )
        self._send(messages.FaultReport(asdict(fault), text, replaces))

    def _send_sources(self, coverage: Feedback) -> None:
        for file in {at.file for at in coverage.lines} - self._sent_sources:
            self._sent_sources.add(file)
            self._send(
                messages.SourceText(short_path(file, Path.cwd()), "".join(linecache.getlines(file)))
            )

    def _send_tally(self) -> None:
        self._sent = time.monotonic()
        self._send(messages.TallySoFar(self._name, self._search.tally.as_json()))


def _branches(coverage: Feedback) -> set[object]:
    return {branch for branch, count in coverage.branches.items() if count}
