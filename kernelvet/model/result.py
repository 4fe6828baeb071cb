"""What a check found."""

from dataclasses import dataclass, field
from pathlib import Path

from kernelvet.model.case import Case
from kernelvet.model.finding import Finding
from kernelvet.model.job import Job, Verdict
from kernelvet.model.tally import Tally
from kernelvet.model.target import Target


@dataclass(frozen=True)
class Signature:
    """What tells one fault of an op from its others."""

    kind: str
    line: str | None  # the first, as file:line
    cure: str  # what its case passes with, and whether it needs 64-bit indices

    def is_same(self, other: "Signature") -> bool:
        """One mistake can show as several kinds: with a line, as a stray read; or without one."""
        if self.line and other.line:
            return self.line == other.line
        return self.cure == other.cure and (bool(self.cure) or self.kind == other.kind)


def first_line(finding: Finding) -> str | None:
    return next((at.spelled() for at in finding.lines), None)


@dataclass(frozen=True)
class Failure:
    """A case that fails, with its finding and what is known of its cause."""

    target: Target
    jobs: tuple[Job, ...]  # the calls that it needs, of which the last is the one that fails
    verdict: Verdict
    strict: bool = False
    case_number: int | None = None  # None in a replay
    shrink_runs: int = 0
    notes: tuple[str, ...] = ()
    cures: tuple[str, ...] = ()  # changes under which the case passes
    reproducer: Path | None = None

    @property
    def job(self) -> Job:
        return self.jobs[-1]

    @property
    def case(self) -> Case:
        return Case(tuple(job.call for job in self.jobs))

    @property
    def finding(self) -> Finding:
        assert self.verdict.finding is not None
        return self.verdict.finding

    @property
    def signature(self) -> Signature:
        cures = [*self.cures, *([] if self.case.fits_index(32) else ["indices fit 32 bits"])]
        return Signature(self.finding.kind, first_line(self.finding), ", ".join(cures))


@dataclass
class Result:
    """The failures of one check or replay, and what it covered."""

    target: Target
    tally: Tally
    seed: int | None = None
    failures: list[Failure] = field(default_factory=list)

    @property
    def cases(self) -> int:
        """Distinct cases that were compared with the reference."""
        return self.tally.cases

    @property
    def finding(self) -> Finding | None:
        return self.failures[0].finding if self.failures else None

    @property
    def case(self) -> Case | None:
        """The first failure's case, shrunk."""
        return self.failures[0].case if self.failures else None
