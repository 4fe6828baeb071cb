"""Fuzzing one op in one worker, a slice of time at a go."""

import linecache
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelvet.fuzzing import giants
from kernelvet.fuzzing.corpus import Entry
from kernelvet.fuzzing.investigator import Investigator
from kernelvet.fuzzing.records import Emit, Tally
from kernelvet.fuzzing.steering import MOST_ENTRIES, steered_cases
from kernelvet.generate.constants import launcher_constants, worth_trying
from kernelvet.generate.drawing import CaseMaker, Drawn
from kernelvet.generate.stream import SMALL, CaseStream
from kernelvet.model.errors import CannotCheck
from kernelvet.model.feedback import Feedback
from kernelvet.model.files import short_path
from kernelvet.model.finding import Kind
from kernelvet.model.job import Status, Verdict
from kernelvet.model.place import EMULATOR, Place
from kernelvet.model.result import Failure
from kernelvet.reports import reproducer
from kernelvet.search.evidence import Evidence
from kernelvet.search.pipeline import Pipeline
from kernelvet.search.replay import stored_job
from kernelvet.search.runner import Runner
from kernelvet.search.triage import ERRATIC, FATAL

_MOST_LOST_CONTEXTS = 3
_UNSEEN_ON_A_GPU = (*ERRATIC, Kind.OUT_OF_BOUNDS_READ)
_SIGNS_OF_NEEDING_A_GPU = (*FATAL, Kind.EXCEPTION, Kind.INVALID_LAUNCH)


class Campaign:
    def __init__(
        self, runner: Runner, seed: int, corpus: Sequence[str], folder: Path, emit: Emit
    ) -> None:
        self.is_over = False
        self.is_on_a_gpu = runner.place.kind == "cuda"
        self._runner = runner
        self._emulating = replace(runner, place=EMULATOR)
        self._name = runner.target.path
        self._emit = emit
        op = runner.op
        self._stream = CaseStream(CaseMaker(op, op.index_bits), seed, self.is_on_a_gpu)
        self._corpus = [Entry.parse(text) for text in corpus]
        self._stored = {entry.text() for entry in self._corpus}
        self._pipeline = Pipeline(runner, steered_cases(self._stream, self._corpus), True)
        self._constants = launcher_constants(op.function)
        self._reached: set[object] = set()
        self._sent_sources: set[str] = set()
        self._investigator = Investigator(runner, self._stream, folder, emit)
        self._evidence = Evidence(runner)
        self._lost_contexts = 0
        self._may_scout = self.is_on_a_gpu and not op.framework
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
            was_scouted = self._may_scout and stored.place == str(EMULATOR)
            verdict = (self._emulating if was_scouted else self._runner).run(job)
            self._tally.count(job.call, verdict)
            self._evidence.add(job, verdict)
            if verdict.finding:
                failure = Failure(self._runner.target, job, verdict, cures=stored.cures)
                self._investigator.report(failure, file)

    def run(self, seconds: float) -> None:
        started = time.monotonic()

        def wanted() -> float:
            return math.inf if time.monotonic() < started + seconds and not self.is_over else 0

        try:
            for batch in self._pipeline.batches(wanted):
                self._learn(batch)
                if self._may_scout:
                    self._scout(batch)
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
        feedback = self._take_feedback(self._runner.place)
        unclaimed = _branches(feedback) - self._reached
        for drawn, verdict in batch:
            features = set[object](verdict.configurations) - self._reached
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

    def _scout(self, batch: list[tuple[Drawn, Verdict]]) -> None:
        """Emulates one small case, for what a GPU does not show: branches, constants and races."""
        passed = [drawn for drawn, verdict in batch if verdict.status == Status.PASSED]
        small = [d for d in passed if d.job.call.size <= SMALL and not d.job.call.is_empty]
        if not small:
            return
        drawn = self._stream.random.choice(small)
        try:
            verdict = self._emulating.run(drawn.job)
            if verdict.finding and verdict.finding.kind in _SIGNS_OF_NEEDING_A_GPU:
                raise CannotCheck(verdict.finding.message)
        except CannotCheck as error:
            self._may_scout = False
            self._tally.notes[f"The emulator cannot add its checks: {error}"] = 1
            return
        if branches := _branches(self._take_feedback(EMULATOR)) - self._reached:
            self._reached |= branches
            self._keep(Entry(drawn.groups, drawn.draws))
        if verdict.finding and verdict.finding.kind in _UNSEEN_ON_A_GPU:
            found = Failure(self._runner.target, drawn.job, verdict, self._evidence.cases)
            self._investigator.investigate(drawn, found)

    def _take_feedback(self, place: Place) -> Feedback:
        feedback = self._runner.worker.take_feedback(place)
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

    def _judge(self, drawn: Drawn, verdict: Verdict) -> None:
        self._tally.count(drawn.job.call, verdict)
        for failed, its_verdict, number in self._evidence.findings(drawn, verdict):
            found = Failure(self._runner.target, failed.job, its_verdict, number)
            if not self.is_over:
                self._count_lost_context(found)
                self._investigator.investigate(failed, found)

    def _count_lost_context(self, found: Failure) -> None:
        place = found.verdict.place
        if found.finding.kind in FATAL and place and place.kind == "cuda":
            self._lost_contexts += 1
            if self._lost_contexts == _MOST_LOST_CONTEXTS:
                self._end("it keeps stopping the GPU")

    def _send_tally(self, seconds: float) -> None:
        tally, self._tally = self._tally, Tally()
        tally.seconds = seconds
        tally.evidence = self._evidence.seen.copy()
        if tally.cases:
            tally.places[str(self._runner.place)] = tally.cases
        self._emit("tally", {"op": self._name, "tally": vars(tally)})


def _branches(feedback: Feedback) -> set[object]:
    return {branch for branch, count in feedback.branches.items() if count}
