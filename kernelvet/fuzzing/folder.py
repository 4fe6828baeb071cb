"""A results folder: reproducers, the corpus and the reports. Every write is atomic."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelvet.fuzzing import corpus
from kernelvet.fuzzing.records import FailureRecord, Results
from kernelvet.fuzzing.reports import html_page, junit_xml
from kernelvet.model.errors import CannotCheck
from kernelvet.model.files import write_atomically
from kernelvet.model.settings import REPRODUCER_SUFFIX
from kernelvet.reports import reproducer

RESULTS = "results.json"


class Folder:
    """One run's view of it, with the results so far."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path = path
        self.results = Results()
        self.unsaved: dict[str, str] = {}  # reproducers for which the disk had no room
        self._warn = warn
        self._ours: set[str] = set()  # no reproducer from an earlier run is ever removed
        self._has_warned = False

    def corpus_of(self, op: str) -> list[str]:
        entries = []
        for file in sorted(self._corpus_folder(op).glob("*.json")):
            try:
                entries.append(corpus.text_of(corpus.parse(file.read_text("utf-8-sig"))))
            except (OSError, ValueError, TypeError) as error:
                self._warn(f"Skipping {file}: {error}")
        return entries

    def reproducers_of(self, ops: Iterable[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {op: {} for op in ops}
        for file in sorted(self.path.glob(f"*{REPRODUCER_SUFFIX}")):
            try:
                found.get(reproducer.load(file).op, {})[file.name] = json.dumps(
                    json.loads(file.read_bytes())
                )
            except CannotCheck as error:
                self._warn(f"Skipping a file: {error}")
        return found

    def add_entry(self, op: str, text: str) -> None:
        self._write(self._corpus_folder(op) / corpus.file_name(text), text)

    def add_reproducer(self, file: str, text: str) -> None:
        name = Path(file).name
        if not (self.path / name).exists():
            self._ours.add(name)
            if not self._write(self.path / name, text):
                self.unsaved[name] = text

    def add_fault(
        self, fault: FailureRecord, text: str | None, replaces: str | None = None
    ) -> bool:
        """Keeps one reproducer for each fault: an earlier run's, else the smallest. True if new."""
        if text is not None:
            self.add_reproducer(fault.file, text)
        faults = self.results.faults
        twin = next(
            (known for known in faults if known.op == fault.op and known.is_same(fault)), None
        )
        if twin is None:
            faults.append(fault)
        elif self._rank(fault) < self._rank(twin):
            faults[faults.index(twin)] = fault
        for name in (fault.file, replaces, twin.file if twin else None):
            self.remove_if_spare(name)
        return twin is None

    def remove_if_spare(self, name: str | None) -> None:
        needed = {known.file for known in self.results.faults}
        if name and name in self._ours - needed:
            if not self.unsaved.keys() & needed:
                (self.path / name).unlink(missing_ok=True)
            self.unsaved.pop(name, None)

    def write_reports(self) -> None:
        self.unsaved = {n: t for n, t in self.unsaved.items() if not self._write(self.path / n, t)}
        self._write(self.path / RESULTS, json.dumps(self.results.as_json(), indent=1))
        self._write(self.path / "junit.xml", junit_xml(self.results))
        self._write(self.path / "report.html", html_page(self.results))

    def absorb(self, source: Path) -> None:
        """Adds another run's folder to this one."""
        try:
            theirs = Results.from_json(json.loads((source / RESULTS).read_bytes()))
            texts = {f.name: f.read_text("utf-8-sig") for f in source.glob(f"*{REPRODUCER_SUFFIX}")}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CannotCheck(
                f"{source} is not a results folder of `kernelvet fuzz`: {error}"
            ) from None
        self.results.add_counts(theirs)
        self.results.sources |= theirs.sources
        for op in theirs.tallies:
            for text in Folder(source, self._warn).corpus_of(op):
                self.add_entry(op, text)
        for name, text in texts.items():
            self.add_reproducer(name, text)
        for fault in theirs.faults:
            moved = fault.report.replace(str(source / fault.file), str(self.path / fault.file))
            self.add_fault(FailureRecord(**{**vars(fault), "report": moved}), None)

    def _rank(self, fault: FailureRecord) -> tuple[bool, bool, int]:
        return fault.file in self._ours, fault.line is None, fault.size

    def _corpus_folder(self, op: str) -> Path:
        return self.path / "corpus" / re.sub(r"\W+", "-", op)

    def _write(self, path: Path, text: str) -> bool:
        try:
            write_atomically(path, text.encode(errors="backslashreplace"))
        except OSError as error:
            if not self._has_warned:
                self._warn(f"Cannot write {path}: {error.strerror}. Going on, and trying again.")
            self._has_warned = True
            return False
        return True
