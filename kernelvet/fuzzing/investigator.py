"""Turning the failed cases of one op into distinct, shrunk faults."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from kernelvet.fuzzing.records import Emit, Fault
from kernelvet.generate.drawing import Drawn
from kernelvet.generate.stream import CaseStream
from kernelvet.model.files import short_path
from kernelvet.model.finding import Finding
from kernelvet.model.result import Failure
from kernelvet.reports import reproducer
from kernelvet.reports.failure import describe_failure
from kernelvet.search.runner import Runner
from kernelvet.search.triage import triage


class Investigator:
    def __init__(self, runner: Runner, stream: CaseStream, folder: Path, emit: Emit) -> None:
        self._runner = runner
        self._stream = stream
        self._folder = folder  # on the controller, for the replay command in reports
        self._emit = emit
        self._known_lines: set[str | None] = set()
        self._sightings: Counter[str] = Counter()

    def investigate(self, drawn: Drawn, found: Failure) -> None:
        if not self._is_worth_shrinking(found.finding):
            return
        first_file, text = reproducer.render(found)
        self._emit("unshrunk", {"file": first_file, "text": text})
        failure = triage(self._runner, self._stream, found, drawn, self._is_at_a_new_line)
        self.report(failure, *reproducer.render(failure), replaces=first_file)
        # Shrinking is not coverage.
        self._runner.worker.take_feedback(failure.verdict.place or self._runner.place)

    def report(
        self, failure: Failure, file: str, text: str | None = None, replaces: str | None = None
    ) -> None:
        """Without `text`, the reproducer is one that the folder holds already."""
        case, finding = failure.job.call, failure.finding
        cure = ", ".join(
            [*failure.cures, *([] if case.fits_index(32) else ["indices fit 32 bits"])]
        )
        report = describe_failure(replace(failure, reproducer=self._folder / file))
        line = _first_line(finding)
        fault = Fault(failure.target.path, finding.kind, line, cure, case.size, file, report)
        self._known_lines.add(line)
        self._emit("fault", {"fault": asdict(fault), "text": text, "replaces": replaces})

    def _is_at_a_new_line(self, finding: Finding) -> bool:
        line = _first_line(finding)
        return line is None or line not in self._known_lines

    def _is_worth_shrinking(self, finding: Finding) -> bool:
        """Without a line, only shrinking tells two faults apart: do that ever more rarely."""
        sort = _first_line(finding) or finding.kind
        self._sightings[sort] += 1
        return self._is_at_a_new_line(finding) and self._sightings[sort].bit_count() == 1


def _first_line(finding: Finding) -> str | None:
    return next((f"{short_path(at.file, Path.cwd())}:{at.line}" for at in finding.lines), None)
