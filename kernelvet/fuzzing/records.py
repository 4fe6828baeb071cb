"""What a fuzz run learns, as plain records: they cross between machines, and are results.json."""

import dataclasses
import hashlib
import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from kernelvet.model.result import Signature
from kernelvet.model.tally import Tally


@dataclass(frozen=True)
class FailureRecord(Signature):
    """The failure that stands for one distinct fault of an op."""

    op: str
    size: int
    file: str  # the reproducer's name
    report: str


@dataclass
class Results:
    """Of one run, or of several that were merged."""

    seeds: list[int] = field(default_factory=list)
    seconds: float = 0.0
    tallies: dict[str, Tally] = field(default_factory=dict)  # by the op's path
    faults: list[FailureRecord] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # the text of each covered file
    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    merged: dict[str, "Results"] = field(default_factory=dict)  # each run's own counts

    def add_counts(self, other: "Results") -> None:
        """A run counts once, by its latest results, however many folders hold it."""
        for part in other.merged.values() or [dataclasses.replace(other, faults=[], sources={})]:
            if part.seconds > self.merged.setdefault(part.run, part).seconds:
                self.merged[part.run] = part
        parts = self.merged.values()
        self.seeds = [seed for part in parts for seed in part.seeds]
        self.seconds = sum(part.seconds for part in parts)
        self.tallies = {}
        for part in parts:
            for op, tally in part.tallies.items():
                self.tallies.setdefault(op, Tally()).add(tally)

    def faults_of(self, op: str) -> list[FailureRecord]:
        return [fault for fault in self.faults if fault.op == op]

    def problems_of(self, op: str) -> list[str]:
        """Why the op has no verdict, or only a partial one."""
        tally = self.tallies[op]
        if tally.errors or self.faults_of(op):
            return list(tally.errors)
        if tally.failed and not tally.problems():
            return ["cases failed, but the run ended before their report"]
        return tally.problems()

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            **vars(self),
            "tallies": {op: tally.as_json() for op, tally in self.tallies.items()},
            "faults": [dataclasses.asdict(fault) for fault in self.faults],
            "merged": [part.as_json() for part in self.merged.values()],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Results":
        if stored["format"] != 1:
            raise ValueError(
                f"it has format {stored['format']!r}, and this kernelvet reads format 1"
            )
        faults = [FailureRecord(**fault) for fault in stored["faults"]]
        tallies = {op: Tally.from_json(tally) for op, tally in stored["tallies"].items()}
        parts = map(cls.from_json, stored.get("merged", ()))
        return cls(
            list(stored["seeds"]),
            float(stored["seconds"]),
            tallies,
            faults,
            dict(stored["sources"]),
            stored.get("run") or hashlib.sha256(json.dumps(stored).encode()).hexdigest(),
            {part.run: part for part in parts},
        )
