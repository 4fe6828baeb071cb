"""Keeping the compilers' time, and their crashes, from being charged to the code under test."""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelvet.backends import watchdog
from kernelvet.model.errors import CompileError


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """NVRTC and LLVM end the process when they run out of memory."""
    reason = f"the process ended while compiling {name}, perhaps for lack of memory"
    watchdog.last_words(CompileError(reason))
    try:
        with watchdog.paused():
            yield
    finally:
        watchdog.last_words(None)
