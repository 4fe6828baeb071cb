"""What a search must have seen before its silence, or its finding, counts as a verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from kernelvet.generate.drawing import Drawn
from kernelvet.model.errors import CannotCheck, CompileError
from kernelvet.model.finding import Kind, Uncompiled
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.oracle.compare import can_fail
from kernelvet.search.runner import Runner

# A launcher that never launches gets no verdict; one that skips a launch gets one of these.
_UNLAUNCHED = (Kind.UNWRITTEN_OUTPUT, Kind.WRONG_VALUE)
_CASES_TO_AWAIT_A_LAUNCH = 100

_NO_LAUNCH = "no kernel was launched"
_NO_GRADIENT = "no gradient was checked: each was declined, NaN, or at a kink"
_NO_OBJECTION = "the compare function returns None for any result, even one that was never written"


def lacking(seen: Mapping[str, int]) -> list[str]:
    return [complaint for complaint, count in seen.items() if not count]


class Evidence:
    def __init__(self, runner: Runner) -> None:
        # Under each complaint that could be made, 0 until a case refutes it. So searches add up.
        self.seen: Counter[str] = Counter({_NO_LAUNCH: 0} if runner.needs_launch else {})
        self._runner = runner
        self._has_launched = False
        self.cases = 0
        self._withheld: tuple[Drawn, Verdict, int] | None = None

    def findings(self, drawn: Drawn, verdict: Verdict) -> Iterator[tuple[Drawn, Verdict, int]]:
        """Takes a verdict in, and gives each failure that can now be believed, with its number.

        Until a kernel has run, a failure may mean that the op launches or compiles nothing at all.
        """
        self.add(drawn.job, verdict)
        finding = verdict.finding
        is_doubtful = isinstance(finding, Uncompiled) or bool(
            finding and self._runner.needs_launch and finding.kind in _UNLAUNCHED
        )
        if is_doubtful and not self._has_launched:
            self._withheld = self._withheld or (drawn, verdict, self.cases)
            if self.cases > _CASES_TO_AWAIT_A_LAUNCH:
                self.require_all()
            return
        if self._withheld and self._has_launched:
            earlier, self._withheld = self._withheld, None
            yield earlier
        if finding:
            yield drawn, verdict, self.cases

    def add(self, job: Job, verdict: Verdict) -> None:
        is_compared = verdict.status in (Status.PASSED, Status.FAILED)
        self.cases += is_compared
        if verdict.launches and verdict.status != Status.TOO_LARGE:
            self._has_launched = True
            self.seen[_NO_LAUNCH] += 1
        compare = self._runner.op.compare
        if job.call.is_backward:
            if not (self.seen[_NO_GRADIENT] or job.call.is_empty):
                is_bounded = any(np.isfinite(bound).any() for bound in job.expectation.bounds)
                self.seen[_NO_GRADIENT] += is_compared and is_bounded
        elif (
            callable(compare)
            and is_compared
            and not (self.seen[_NO_OBJECTION] or job.call.is_empty)
        ):
            self.seen[_NO_OBJECTION] += can_fail(self._runner.op, job)

    def require_all(self) -> None:
        if self._withheld and isinstance(finding := self._withheld[1].finding, Uncompiled):
            raise CompileError(finding.located)
        if complaints := lacking(self.seen):
            raise CannotCheck(f"{complaints[0]} ({self.cases:,} cases on {self._runner.place})")
