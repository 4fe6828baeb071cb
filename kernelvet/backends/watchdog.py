"""Ends a worker process that is stuck in the code under test.

The alarm's default action needs no Python, so it works inside native code and a blocked driver.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelvet.backends import memory_limit

_armed = False

# For a fault or a gap that cannot be raised through C++, which may die before Python has a say.
# The worker replaces it by a function that tells its parent. None withdraws the last one.
last_words: Callable[[Exception | None], None] = lambda error: None  # noqa: E731


def arm(seconds: float) -> None:
    """Starts the countdown again, or with 0 stops it."""
    global _armed
    _armed = seconds > 0
    signal.setitimer(signal.ITIMER_REAL, seconds)


@contextmanager
def paused() -> Iterator[None]:
    """For work that is ours, such as compiling and emulating: it is never the op's hang."""
    left = signal.setitimer(signal.ITIMER_REAL, 0)[0] if _armed else 0
    was_limited = memory_limit.lift()
    try:
        yield
    finally:
        if was_limited:
            memory_limit.impose()
        if left:
            signal.setitimer(signal.ITIMER_REAL, left)
