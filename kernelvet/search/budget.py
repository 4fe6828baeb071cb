"""When a search has done enough."""

import math
import time
from dataclasses import dataclass

from kernelvet.model.result import Result

DEFAULT_CASES = 1000
DEFAULT_SECONDS = 8
LEAST_CASES = 200  # not empty; a slow op gets these by default, however long they take


@dataclass(frozen=True)
class Budget:
    cases: float
    deadline: float
    least: int

    @classmethod
    def starting_now(cls, cases: int | None, seconds: float | None) -> "Budget":
        if (cases is not None and cases < 1) or (seconds is not None and seconds <= 0):
            raise ValueError(f"cases={cases} and seconds={seconds} must be positive")
        if cases is None and seconds is None:
            return cls(DEFAULT_CASES, time.monotonic() + DEFAULT_SECONDS, LEAST_CASES)
        return cls(cases or math.inf, time.monotonic() + (seconds or math.inf), 0)

    def cases_left(self, result: Result) -> float:
        left = self.cases - result.cases
        if time.monotonic() > self.deadline:
            return min(left, max(self.least - (result.cases - result.empty), 1 - result.cases))
        return left
