"""Ending with exit 2 and a reason when a reference crashes in native code.

Python's own signal handlers wait for the interpreter, to which a fault never returns.
"""

import ctypes
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kernelvet.backends import watchdog
from kernelvet.model.errors import CannotCheck
from kernelvet.model.settings import COULD_NOT_CHECK

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT)
_SIGACTION_BYTES = 256  # more than `struct sigaction` takes
_libc = ctypes.CDLL(None)
_last_inputs: Mapping[str, Any] = {}
_is_handling = False


def _end(number: int) -> None:
    _libc.signal(signal.SIGALRM, None)
    signal.alarm(5)  # the crash may hold a lock that the rest needs
    reason = f"the process that runs the reference died of {signal.Signals(number).name}"
    if shown := ", ".join(f"{name}={x!r:.60}" for name, x in _last_inputs.items()):
        reason += (
            f"\n  in or after its call on {shown}\n"
            "  A reference must raise an error on shapes that do not fit: assert them first."
        )
    watchdog.last_words(CannotCheck(reason))  # in a worker, whose death would be blamed on the op
    os.write(2, f"kernelvet: could not check: {reason}\n".encode())
    os._exit(COULD_NOT_CHECK)


_handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(_end)


@contextmanager
def explaining_crashes(inputs: Mapping[str, Any] = {}) -> Iterator[None]:
    """Around a call of a reference, and around a whole check: a stray write may crash it later."""
    global _last_inputs, _is_handling
    _last_inputs = {name: getattr(x, "shape", x) for name, x in inputs.items()}
    if _is_handling:
        yield
        return
    _is_handling = True
    earlier = {number: ctypes.create_string_buffer(_SIGACTION_BYTES) for number in _FAULTS}
    for number, action in earlier.items():
        _libc.sigaction(number, None, action)
        _libc.sysv_signal(number, _handler)  # which fires only once
    try:
        yield
    finally:
        _is_handling = False
        for number, action in earlier.items():
            _libc.sigaction(number, action, None)
