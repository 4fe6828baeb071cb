"""What a fuzz run learns, as plain records: they cross between machines, and are results.json."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from kernelvet.model.case import Call
from kernelvet.model.dtypes import dtype_name
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import SourceLine
from kernelvet.model.job import Status, Verdict
from kernelvet.search.evidence import lacking
from kernelvet.strategies.traits import layout_traits

Emit: TypeAlias = Callable[[str, dict[str, Any]], None]  # an event, and its content

_SAMPLE_EVERY = 17


@dataclass(frozen=True)
class Fault:
    """One finding, with what tells it from the op's others."""

    op: str
    kind: str
    line: str | None  # the first, as file:line
    cure: str  # what the case passes with, and whether it needs 64-bit indices
    size: int
    file: str  # the reproducer's name
    report: str

    def is_same(self, other: "Fault") -> bool:
        """One mistake can show as several kinds: with a line, as a stray read; or without one."""
        if self.op != other.op:
            return False
        if self.line and other.line:
            return self.line == other.line
        return self.cure == other.cure and (bool(self.cure) or self.kind == other.kind)


@dataclass
class Tally:
    """For one op. Every field adds up across workers and across runs."""

    cases: int = 0
    empty: int = 0
    failed: int = 0
    launches: int = 0
    seconds: float = 0.0
    places: Counter[str] = field(default_factory=Counter)  # cases on each
    uncounted: Counter[str] = field(default_factory=Counter)
    generated: Counter[str] = field(default_factory=Counter)  # "group: trait", in a sample of cases
    lines: Counter[str] = field(default_factory=Counter)  # "file:line"
    branches: Counter[str] = field(default_factory=Counter)  # "file:line:ordinal:taken"
    errors: Counter[str] = field(default_factory=Counter)  # why it could not be checked
    notes: Counter[str] = field(default_factory=Counter)
    evidence: Counter[str] = field(default_factory=Counter)  # 0 under each complaint that stands

    def count(self, case: Call, verdict: Verdict) -> None:
        if verdict.status != Status.TOO_LARGE:
            self.launches += verdict.launches
        if verdict.status not in (Status.PASSED, Status.FAILED):
            self.uncounted[verdict.status.label] += 1
            return
        self.cases += 1
        self.empty += case.is_empty
        self.failed += verdict.status == Status.FAILED
        if self.cases % _SAMPLE_EVERY == 1:
            self.generated.update(set(_traits(case)))

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if isinstance(value, dict):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)

    def feedback(self) -> Feedback:
        feedback = Feedback()
        for key, count in self.lines.items():
            file, line = key.rsplit(":", 1)
            feedback.lines[SourceLine(file, int(line))] = count
        for key, count in self.branches.items():
            file, line, ordinal, taken = key.rsplit(":", 3)
            feedback.branches[SourceLine(file, int(line)), int(ordinal), taken == "1"] = count
        return feedback


def _traits(case: Call) -> Iterator[str]:
    yield "cases: sampled"
    yield f"elements: up to {16 ** math.ceil(max(case.size - 1, 1).bit_length() / 4):,}"
    for view in case.views():
        yield f"rank: {len(view.layout.shape)}"
        yield f"dtype: {dtype_name(view.dtype)}"
        yield from (f"layout: {trait}" for trait in layout_traits(view.layout, view.dtype.itemsize))


@dataclass
class Results:
    seeds: list[int] = field(default_factory=list)
    seconds: float = 0.0
    tallies: dict[str, Tally] = field(default_factory=dict)  # by the op's path
    faults: list[Fault] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # the text of each covered file

    def count(self, op: str, tally: Tally) -> None:
        self.tallies.setdefault(op, Tally()).add(tally)

    def faults_of(self, op: str) -> list[Fault]:
        return [fault for fault in self.faults if fault.op == op]

    def problems_of(self, op: str) -> list[str]:
        """Why the op has no verdict, or only a partial one."""
        tally = self.tallies[op]
        if tally.errors or self.faults_of(op):
            return list(tally.errors)
        if tally.failed:
            return [
                "cases failed, but no kernel was launched, or the run ended before their report"
            ]
        skipped = tally.uncounted.keys() & {Status.TOO_LARGE.label, Status.DECLINED.label}
        only_empty = skipped and tally.cases == tally.empty
        return ["no valid case ran"] if only_empty or not tally.cases else lacking(tally.evidence)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            **vars(self),
            "tallies": {op: vars(tally) for op, tally in self.tallies.items()},
            "faults": [dataclasses.asdict(fault) for fault in self.faults],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Results":
        if stored["format"] != 1:
            raise ValueError(
                f"it has format {stored['format']!r}, and this kernelvet reads format 1"
            )
        faults = [Fault(**fault) for fault in stored["faults"]]
        results = cls(
            list(stored["seeds"]), float(stored["seconds"]), {}, faults, dict(stored["sources"])
        )
        for op, tally in stored["tallies"].items():
            results.count(op, Tally(**tally))
        return results
