"""A countdown on the code under test, which the parent process reads from shared memory.

Nothing in the child need be running for a hang to be seen, and the op cannot cancel it.
"""

import mmap
import os
import struct
import time
from collections.abc import Callable

from kernelvet.backends import memory_limit

_STATE = struct.Struct("dd")  # when the countdown ends, and its whole length; or zeros

# For a fault or a gap that cannot be raised through C++, which may die before Python has a say.
# The worker replaces it by a function that tells its parent. None withdraws the last one.
last_words: Callable[[Exception | None], None] = lambda error: None  # noqa: E731


class Countdown:
    """In the file of a descriptor that two processes hold; or with none, in this one alone."""

    def __init__(self, descriptor: int = -1) -> None:
        if descriptor >= 0:
            os.ftruncate(descriptor, _STATE.size)
        self._memory = mmap.mmap(descriptor, _STATE.size)

    def set(self, left: float, length: float) -> None:
        self._memory[:] = _STATE.pack(time.monotonic() + left, length)

    def read(self) -> tuple[float, float]:
        """The seconds that are left, and those that it began with. Both are 0 if it is stopped."""
        end, length = _STATE.unpack(self._memory)
        return (end - time.monotonic(), length) if length else (0, 0)


countdown = Countdown()


def arm(seconds: float) -> None:
    """Starts the countdown again, or with 0 stops it."""
    countdown.set(seconds, seconds)


class paused:  # a class, since each launch uses it and a generator costs several times more
    """For work that is ours, such as compiling and emulating: it is never the op's hang."""

    def __enter__(self) -> None:
        self._countdown = countdown.read()
        arm(0)
        self._was_limited = memory_limit.lift()

    def __exit__(self, *_: object) -> None:
        if self._was_limited:
            memory_limit.impose()
        countdown.set(*self._countdown)
