"""Fuzzing one op in one worker, a slice of time at a go."""

import linecache
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kernelvet.fuzzing import giants
from kernelvet.fuzzing.corpus import Entry
from kernelvet.fuzzing.records import Fault, Tally
from kernelvet.fuzzing.steering import MOST_ENTRIES, steered_cases
from kernelvet.model.case import Case
from kernelvet.model.dtypes import dtype_name
from kernelvet.model.errors import CannotCheck, CompileError
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Finding, Uncompiled
from kernelvet.model.job import Status, Verdict
from kernelvet.model.result import Failure
from kernelvet.reports import reproducer
from kernelvet.reports.failure import describe_failure
from kernelvet.reports.reproducer import short_path
from kernelvet.search.constants import launcher_constants, worth_trying
from kernelvet.search.drawing import CaseMaker, Drawn
from kernelvet.search.pipeline import Pipeline
from kernelvet.search.replay import stored_job
from kernelvet.search.runner import CASES_TO_AWAIT_A_LAUNCH, UNLAUNCHED, Runner, never_launched
from kernelvet.search.stream import CaseStream
from kernelvet.search.triage import FATAL, triage
from kernelvet.strategies.traits import layout_traits

Emit = Callable[[str, dict[str, Any]], None]

_SAMPLE_EVERY = 17
_MOST_LOST_CONTEXTS = 3


class Campaign:
    def __init__(
        self, runner: Runner, seed: int, corpus: Sequence[str], folder: Path, emit: Emit
    ) -> None:
        self.is_over = False
        self.is_on_a_gpu = runner.place.kind == "cuda"
        self._runner = runner
        self._name = runner.target.path
        self._folder = folder  # on the controller, for the replay command in reports
        self._emit = emit
        op = runner.op
        self._stream = CaseStream(CaseMaker(op, op.index_bits), seed, self.is_on_a_gpu)
        self._corpus = [Entry.parse(text) for text in corpus]
        self._stored = {entry.text() for entry in self._corpus}
        self._pipeline = Pipeline(runner, steered_cases(self._stream, self._corpus), True)
        self._constants = launcher_constants(op.function)
        self._reached: set[object] = set()
        self._sent_sources: set[str] = set()
        self._faults: list[Fault] = []
        self._unplaced: Counter[str] = Counter()
        self._withheld: tuple[Drawn, Verdict] | None = None
        self._has_launched = False
        self._lost_contexts = self._cases = 0
        self._tally = Tally()

    def replay(self, reproducers: Mapping[str, str]) -> None:
        """Reports the stored findings that still fail, so that they are not found again."""
        for file, text in reproducers.items():
            try:
                stored = reproducer.parse(text, file)
                job = stored_job(self._runner.op, stored.case)
                job = replace(job, thorough=True, repeats=stored.repeats)
            except CannotCheck as error:
                self._tally.notes[f"{file} was not replayed: {error}"] = 1
                continue
            verdict = self._runner.run(job)
            self._count(job.case, verdict)
            if verdict.finding:
                failure = Failure(self._runner.target, job, verdict, cures=stored.cures)
                self._report(self._fault(failure, file), text=None)

    def run(self, seconds: float) -> None:
        started = time.monotonic()

        def wanted() -> float:
            return math.inf if time.monotonic() < started + seconds and not self.is_over else 0

        try:
            for batch in self._pipeline.batches(wanted):
                self._learn(batch)
            if wanted():
                self._end("it was finding no more valid, distinct cases")
        finally:
            self._send_tally(time.monotonic() - started)

    def run_giant(self, limit: int) -> None:
        started = time.monotonic()
        size = f"2^{limit.bit_length() - 1}"
        drawn = giants.draw_giant(self._stream, limit)
        verdict = drawn and self._runner.run(drawn.job)
        if drawn and verdict and verdict.status in (Status.PASSED, Status.FAILED):
            self._tally.notes[f"Ran a case of over {size} elements."] += 1
            self._judge(drawn, verdict)
        else:
            self._tally.notes[f"No case of over {size} elements fitted the op and the memory."] += 1
        self._send_tally(time.monotonic() - started)

    def _end(self, reason: str) -> None:
        self.is_over = True
        self._tally.notes[f"Stopped early: {reason}."] += 1

    def _learn(self, batch: list[tuple[Drawn, Verdict]]) -> None:
        feedback = self._take_feedback()
        unclaimed = _branches(feedback) - self._reached
        for drawn, verdict in batch:
            features: set[object] = set(verdict.configurations) - self._reached
            if unclaimed and verdict.status == Status.PASSED:
                # Rare, so the case that did it is found by running the batch again, one by one.
                self._runner.run(drawn.job)
                features |= (
                    _branches(self._runner.worker.take_feedback(self._runner.place)) & unclaimed
                )
                unclaimed -= features
            if features and verdict.status == Status.PASSED:
                self._reached |= features
                self._keep(Entry(drawn.groups, drawn.draws))
        self._reached |= unclaimed
        for drawn, verdict in batch:
            self._judge(drawn, verdict)

    def _take_feedback(self) -> Feedback:
        feedback = self._runner.worker.take_feedback(self._runner.place)
        self._constants |= feedback.compared
        self._stream.constants = worth_trying(self._constants)
        names = {file: short_path(file, Path.cwd()) for file in {at.file for at in feedback.lines}}
        self._tally.lines.update(
            {f"{names[at.file]}:{at.line}": n for at, n in feedback.lines.items()}
        )
        for (at, ordinal, taken), count in feedback.branches.items():
            self._tally.branches[f"{names[at.file]}:{at.line}:{ordinal}:{int(taken)}"] += count
        for file in names.keys() - self._sent_sources:
            self._sent_sources.add(file)
            self._emit("source", {"file": names[file], "text": "".join(linecache.getlines(file))})
        return feedback

    def _keep(self, entry: Entry) -> None:
        text = entry.text()
        if len(self._corpus) < MOST_ENTRIES and text not in self._stored:
            self._stored.add(text)
            self._corpus.append(entry)
            self._emit("corpus", {"op": self._name, "text": text})

    def _count(self, case: Case, verdict: Verdict) -> None:
        tally = self._tally
        if verdict.status == Status.TOO_LARGE:
            verdict = replace(verdict, launches=0)
        tally.launches += verdict.launches
        self._has_launched |= verdict.launches > 0
        if verdict.status not in (Status.PASSED, Status.FAILED):
            tally.uncounted[verdict.status.label] += 1
            return
        self._cases += 1
        tally.cases += 1
        tally.empty += case.is_empty
        tally.failed += verdict.status == Status.FAILED
        if self._cases % _SAMPLE_EVERY == 1:
            tally.generated.update(set(_traits(case)))

    def _judge(self, drawn: Drawn, verdict: Verdict) -> None:
        self._count(drawn.job.case, verdict)
        finding = verdict.finding
        if self._has_launched and self._withheld:
            earlier, self._withheld = self._withheld, None
            self._investigate(*earlier)
        # Until a kernel has run, these may mean that the op launches or compiles nothing at all.
        doubtful = isinstance(finding, Uncompiled) or (
            finding is not None and self._runner.needs_launch and finding.kind in UNLAUNCHED
        )
        if self._has_launched or not doubtful:
            return self._investigate(drawn, verdict)
        self._withheld = self._withheld or (drawn, verdict)
        if self._cases <= CASES_TO_AWAIT_A_LAUNCH:
            return None
        if isinstance(finding, Uncompiled):
            raise CompileError(finding.located)
        raise never_launched(self._runner.place, self._cases)

    def _investigate(self, drawn: Drawn, verdict: Verdict) -> None:
        finding = verdict.finding
        if finding is None or self.is_over:
            return
        if finding.kind in FATAL and verdict.place and verdict.place.kind == "cuda":
            self._lost_contexts += 1
            if self._lost_contexts == _MOST_LOST_CONTEXTS:
                self._end("it keeps stopping the GPU")
        if not self._is_worth_shrinking(finding):
            return
        found = Failure(self._runner.target, drawn.job, verdict, self._cases)
        first_file, text = reproducer.render(found)
        self._emit("unshrunk", {"file": first_file, "text": text})
        failure = triage(self._runner, self._stream, found, drawn, self._is_at_a_new_line)
        file, text = reproducer.render(failure)
        self._report(self._fault(failure, file), text, replaces=first_file)
        self._runner.worker.take_feedback(self._runner.place)  # shrinking is not coverage

    def _is_at_a_new_line(self, finding: Finding) -> bool:
        line = _first_line(finding)
        return line is None or all(fault.line != line for fault in self._faults)

    def _is_worth_shrinking(self, finding: Finding) -> bool:
        """Without a line, only shrinking tells two faults apart: do that ever more rarely."""
        line = _first_line(finding)
        self._unplaced[line or finding.kind] += 1
        seen = self._unplaced[line or finding.kind]
        return self._is_at_a_new_line(finding) and seen & (seen - 1) == 0

    def _fault(self, failure: Failure, file: str) -> Fault:
        case = failure.job.case
        cure = [*failure.cures, *([] if case.fits_index(32) else ["indices fit 32 bits"])]
        report = describe_failure(replace(failure, reproducer=self._folder / file))
        finding = failure.finding
        return Fault(
            self._name, finding.kind, _first_line(finding), ", ".join(cure), case.size, file, report
        )

    def _report(self, fault: Fault, text: str | None, replaces: str | None = None) -> None:
        self._faults.append(fault)
        self._emit("fault", {"fault": asdict(fault), "text": text, "replaces": replaces})

    def _send_tally(self, seconds: float) -> None:
        tally, self._tally = self._tally, Tally()
        tally.seconds = seconds
        tally.places[str(self._runner.place)] = tally.cases
        self._emit("tally", {"op": self._name, "tally": vars(tally)})


def _first_line(finding: Finding) -> str | None:
    return next((f"{short_path(at.file, Path.cwd())}:{at.line}" for at in finding.lines), None)


def _branches(feedback: Feedback) -> set[object]:
    return {branch for branch, count in feedback.branches.items() if count}


def _traits(case: Case) -> Iterator[str]:
    yield "cases: sampled"
    yield f"elements: up to {16 ** math.ceil(max(case.size - 1, 1).bit_length() / 4):,}"
    for view in case.views():
        yield f"rank: {len(view.layout.shape)}"
        yield f"dtype: {dtype_name(view.dtype)}"
        yield from (f"layout: {trait}" for trait in layout_traits(view.layout, view.dtype.itemsize))
