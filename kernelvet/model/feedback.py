"""What a back end that watches a kernel run can tell, beyond certain faults."""

from collections import Counter
from dataclasses import dataclass, field

from kernelvet.model.finding import Finding, SourceLine
from kernelvet.model.module import Source


@dataclass(frozen=True)
class Hazard:
    """A read of a gap, of uninitialised memory or in a race: a fault only if the result uses it."""

    finding: Finding
    site: str  # names the reading instruction, alike in every run of one build


@dataclass(frozen=True)
class Trial:
    """How to rerun a case to learn whether its result depends on a hazard."""

    poison: int | None = None  # the byte that hazardous reads return; None leaves them alone
    site: str | None = None  # poison this site only
    reverse: bool = False  # run blocks and threads last to first, so early reads become late ones


@dataclass
class Feedback:
    """Counts since they were last taken. A line or branch that never ran is present, with 0."""

    lines: Counter[SourceLine] = field(default_factory=Counter)
    # Keyed by the line, the branch's ordinal on that line, and whether it was taken.
    branches: Counter[tuple[SourceLine, int, bool]] = field(default_factory=Counter)
    compared: set[int] = field(default_factory=set)  # integers that the kernel compares against
    kernels: set[Source] = field(default_factory=set)  # those launched, of CUDA source

    def merge(self, other: "Feedback") -> None:
        self.lines.update(other.lines)
        self.branches.update(other.branches)
        self.compared |= other.compared
        self.kernels |= other.kernels
