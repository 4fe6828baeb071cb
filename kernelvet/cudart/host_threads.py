"""What the runtime keeps for each host thread. A C++ thread would lose a `threading.local`."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

from kernelvet.cudart.ordering import Stream


@dataclass
class HostThread:
    """One thread's errors and default stream, and the call that it is making."""

    last_error: int = 0
    call: str = ""
    has_own_default_stream: bool = False  # in that call
    own_stream: Stream = field(default_factory=lambda: Stream("the per-thread default stream"))
    configurations: list[tuple[bytes, bytes, int, int]] = field(default_factory=list)  # of <<<>>>


_threads: defaultdict[int, HostThread] = defaultdict(HostThread)


def thread() -> HostThread:
    return _threads[threading.get_ident()]
