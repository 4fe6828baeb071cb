"""What a search has covered. Every field adds up, across workers and across runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kernelvet.model.case import Call
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import SourceLine
from kernelvet.model.inline_source import register_inline
from kernelvet.model.job import Status, Verdict

SAMPLED = "cases: sampled"
_ESSENTIAL = ("dtype: ", "extent: ")  # a pass that could run none with such a trait is no pass


@dataclass
class Tally:
    """For one op. In a counter of things that could have happened, one that did not is 0."""

    cases: int = 0  # that were compared with the reference
    empty: int = 0
    failed: int = 0
    launches: int = 0
    multi_block: int = 0
    judged: int = 0  # elements for which some value would have been wrong
    unjudged: int = 0
    seconds: float = 0.0
    places: Counter[str] = field(default_factory=Counter)  # cases on each
    architectures: Counter[str] = field(default_factory=Counter)  # likewise, on the emulator
    also_emulated: int = 0  # of the cases on a GPU
    uncounted: Counter[str] = field(default_factory=Counter)  # by status
    rejections: Counter[str] = field(default_factory=Counter)  # by reason
    generated: Counter[str] = field(default_factory=Counter)  # by trait, in a sample of the cases
    obstacles: Counter[str] = field(default_factory=Counter)  # "trait|status", of the uncounted
    kernels: Counter[str] = field(default_factory=Counter)  # cases that launched each
    configs: Counter[str] = field(default_factory=Counter)  # "kernel#index", of Triton's autotuner
    allowed: Counter[str] = field(default_factory=Counter)  # by entry of the op's `allow=`
    lines: Counter[SourceLine] = field(default_factory=Counter)
    branches: Counter[tuple[SourceLine, int, bool]] = field(default_factory=Counter)
    # The cases that met each requirement of a pass, under the complaint to make if none did.
    evidence: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)  # why the search could not go on
    notes: Counter[str] = field(default_factory=Counter)

    def count(self, call: Call, verdict: Verdict, traits: Iterable[str] = ()) -> None:
        status, activity = verdict.status, verdict.activity
        self.note_waivers(verdict)
        if not status.is_compared:
            self.uncounted[status] += 1
            if verdict.reason:
                self.rejections[verdict.reason] += 1
            self.obstacles.update(f"{trait}|{status}" for trait in traits)
            return
        self.cases += 1
        self.empty += call.is_empty
        self.failed += status == Status.FAILED
        self.places[str(verdict.place)] += 1
        if verdict.architecture and verdict.place and verdict.place.is_emulator:
            self.architectures[str(verdict.architecture)] += 1
        self.launches += activity.launches
        self.multi_block += activity.most_blocks > 1
        self.judged += verdict.judged
        self.unjudged += verdict.unjudged
        for name in activity.kernels:
            self.kernels[name] += 1
        for name, (index, count) in activity.configs.items():
            if f"{name}#{count - 1}" not in self.configs:
                self.configs.update({f"{name}#{n}": 0 for n in range(count)})
            self.configs[f"{name}#{index}"] += 1
        if traits:
            self.generated.update([SAMPLED, *traits])

    def count_partial_run(self, verdict: Verdict, traits: Iterable[str]) -> None:
        self.note_waivers(verdict)
        if verdict.status in (Status.PARTIAL, Status.FAILED):
            self.uncounted[Status.PARTIAL] += 1
            self.generated.update(traits)
        else:
            self.obstacles.update(f"{trait}|{verdict.status}" for trait in traits)

    def note_waivers(self, verdict: Verdict) -> None:
        """Only the op's own. Any other waiver is for a fault that this search has reported."""
        self.allowed.update(name for name in map(str, verdict.waived) if name in self.allowed)

    def cover(self, feedback: Feedback) -> None:
        self.lines.update(feedback.lines)
        self.branches.update(feedback.branches)
        for kernel in feedback.kernels:  # which ran in another process
            if isinstance(kernel.code, str):
                register_inline(kernel.code)

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if isinstance(value, dict):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)

    def untried(self) -> dict[str, list[str]]:
        """Each trait that was promised or drawn and never compared, with how its calls ended."""
        untried: dict[str, list[str]] = {t: [] for t, count in self.generated.items() if not count}
        for trait, _, status in (key.rpartition("|") for key in self.obstacles):
            if not self.generated[trait] and not trait.startswith("rank: "):
                untried.setdefault(trait, []).append(status)
        return untried

    def problems(self) -> list[str]:
        """Why the lack of a finding is no pass."""
        return list(self.errors or self._shortfalls())

    def _shortfalls(self) -> Iterator[str]:
        if self.cases == self.empty:
            others = {"empty": self.empty, **self.uncounted}
            counts = [f"{n:,} {why}" for why, n in others.items() if n]
            why = ", ".join([*counts, *self.rejections]) or "none was drawn"
            yield f"no valid case ran ({why})"
            return
        for complaint in (complaint for complaint, count in self.evidence.items() if not count):
            yield f"{complaint} ({self.cases:,} cases)"
        for trait, statuses in self.untried().items():
            is_essential = trait.startswith(_ESSENTIAL) and Status.TOO_LARGE in statuses
            is_essential |= trait.startswith("example: ") and Status.REJECTED in statuses
            if is_essential or Status.NO_MEMORY in statuses:
                why = " or ".join(statuses)
                named = trait.removeprefix("example: ").replace(":", "")
                yield f"no case could run with {named}: each was {why}"

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "lines": {at.spelled(): n for at, n in self.lines.items()},
            "branches": {f"{b[0].spelled()}:{b[1]}:{b[2]:d}": n for b, n in self.branches.items()},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        plain = {name: value for name, value in stored.items() if name not in ("lines", "branches")}
        tally = cls.sum([cls(**plain)])
        for key, count in stored["lines"].items():
            file, line = key.rsplit(":", 1)
            tally.lines[SourceLine(file, int(line))] = count
        for key, count in stored["branches"].items():
            file, line, ordinal, taken = key.rsplit(":", 3)
            tally.branches[SourceLine(file, int(line)), int(ordinal), taken == "1"] = count
        return tally
