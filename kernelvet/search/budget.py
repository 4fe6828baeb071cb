"""When a search has done enough."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kernelvet.model.errors import OutOfTime
from kernelvet.model.tally import Tally

DEFAULT_CASES = 1000
LEAST_CASES = 200  # not empty; a heavy op gets these by default, however long they take
_DEFAULT_WORK = 6 * 10**9  # in the emulator's units


@dataclass(frozen=True)
class Budget:
    """The default counts cases and emulated work, so that no machine's speed changes a verdict."""

    cases: float = DEFAULT_CASES
    work: float = _DEFAULT_WORK
    pause: float = math.inf  # the time after which it starts no more calls
    deadline: float = math.inf  # the time at which it gives up the call in progress

    @classmethod
    def starting_now(cls, cases: int | None, seconds: float | None) -> "Budget":
        if (cases is not None and cases < 1) or (seconds is not None and seconds <= 0):
            raise ValueError(f"cases={cases} and seconds={seconds} must be positive")
        if cases is None and seconds is None:
            return cls()
        deadline = time.monotonic() + (seconds or math.inf)
        return cls(cases or math.inf, math.inf, deadline, deadline)

    def cases_left(self, tally: Tally, work: int, is_plan_done: bool) -> float:
        is_enough = is_plan_done and work > self.work and tally.cases - tally.empty >= LEAST_CASES
        return 0 if is_enough or time.monotonic() > self.pause else self.cases - tally.cases


@contextmanager
def alarm() -> Iterator[Callable[[float], object]]:
    """Gives a function that raises OutOfTime in so many seconds, unless the alarm is in use."""

    def interrupt(*_: object) -> None:
        raise OutOfTime

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield lambda seconds: None
        return
    handler = signal.signal(signal.SIGALRM, interrupt)
    try:
        yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
