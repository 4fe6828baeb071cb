"""What a check found."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from kernelvet.model.case import Call
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Finding
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.place import Place
from kernelvet.model.target import Target


@dataclass(frozen=True)
class Failure:
    target: Target
    job: Job
    verdict: Verdict
    case_number: int | None = None  # None in a replay
    shrink_runs: int = 0
    notes: tuple[str, ...] = ()
    cures: tuple[str, ...] = ()  # changes under which the case passes
    reproducer: Path | None = None

    @property
    def finding(self) -> Finding:
        assert self.verdict.finding is not None
        return self.verdict.finding


@dataclass
class Result:
    target: Target
    place: Place
    seed: int | None = None
    statuses: Counter[Status] = field(default_factory=Counter)
    empty: int = 0  # of the cases
    multi_block: int = 0
    launches: int = 0
    kernels: set[str] = field(default_factory=set)  # the names of those that ran
    seconds: float = 0.0
    failures: list[Failure] = field(default_factory=list)
    feedback: Feedback = field(default_factory=Feedback)
    notes: list[str] = field(default_factory=list)

    @property
    def cases(self) -> int:
        """Distinct cases that were compared with the reference."""
        return self.statuses[Status.PASSED] + self.statuses[Status.FAILED]

    @property
    def finding(self) -> Finding | None:
        return self.failures[0].finding if self.failures else None

    @property
    def case(self) -> Call | None:
        """The first failure's case, shrunk."""
        return self.failures[0].job.call if self.failures else None

    def count(self, job: Job, verdict: Verdict) -> None:
        self.statuses[verdict.status] += 1
        if verdict.status != Status.TOO_LARGE:
            self.launches += verdict.launches
            self.kernels.update(name for name, *_ in verdict.configurations)
        if verdict.status in (Status.PASSED, Status.FAILED):
            self.empty += job.call.is_empty
            self.multi_block += verdict.most_blocks > 1
