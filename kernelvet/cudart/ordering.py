"""What orders the work on different streams, kept as vector clocks.

All work runs at once, when it is submitted. The clocks say what a GPU would have guaranteed.
"""

import ctypes
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kernelvet.emulator.abi import Use
from kernelvet.model.dtypes import Array
from kernelvet.model.finding import Finding, KernelFault, Kind

_REMEMBERED = 64  # pieces of work that the host has not waited for

Clock: TypeAlias = dict["Stream", int]  # how much of each stream's work is known to be complete


@dataclass(eq=False)
class Stream:
    """A blocking stream takes turns with the legacy default stream."""

    name: str
    is_blocking: bool = True
    priority: int = 0
    clock: Clock = field(default_factory=dict)


@dataclass(frozen=True)
class Work:
    """A launch, a copy or a marker, at its position in a stream."""

    name: str
    stream: Stream
    clock: Clock

    def __str__(self) -> str:
        return f"{self.name} on {self.stream.name}"

    def precedes(self, clock: Clock) -> bool:
        return clock.get(self.stream, 0) >= self.clock[self.stream]


class Accesses(NamedTuple):
    """A `Use` for each byte from `address` on."""

    name: str
    address: int
    marks: Array

    def conflict(self, other: "Accesses") -> bool:
        """Two reads of a byte do not, and nor do two atomics."""
        start = max(self.address, other.address)
        ours, theirs = self.marks[start - self.address :], other.marks[start - other.address :]
        ours, theirs = ours[: theirs.size], theirs[: ours.size]
        clashing = (ours != theirs) | (ours == int(Use.WRITTEN))
        return bool((clashing & (ours * theirs > 0)).any())


def _join(clock: Clock, other: Clock) -> None:
    for stream, position in other.items():
        clock[stream] = max(position, clock.get(stream, 0))


class Ordering:
    """The streams of the one device, and what the host has waited for."""

    def __init__(self) -> None:
        self.legacy = Stream("the default stream")
        self.has_other_streams = False
        self._host: Clock = {}
        self._busy: set[Stream] = set()
        self._unfinished: deque[tuple[Work, Sequence[Accesses]]] = deque(maxlen=_REMEMBERED)
        self._in_flight: list[tuple[Work, int, bytes]] = []

    def submit(self, name: str, stream: Stream) -> Work:
        _join(stream.clock, self._host)
        if stream is self.legacy:
            for other in self._busy:
                if other.is_blocking:
                    _join(stream.clock, other.clock)
        elif stream.is_blocking:
            _join(stream.clock, self.legacy.clock)
        stream.clock[stream] = stream.clock.get(stream, 0) + 1
        self._busy.add(stream)
        self._deliver(stream.clock)
        return Work(name, stream, dict(stream.clock))

    def make_wait(self, stream: Stream, work: Work) -> None:
        self.submit("a wait", stream)
        _join(stream.clock, work.clock)

    def wait_for(self, work: Work) -> None:
        _join(self._host, work.clock)
        self._deliver(self._host)

    def wait_for_all(self) -> None:
        for stream in self._busy:
            _join(self._host, stream.clock)
        self._deliver(self._host)
        self._busy.clear()
        self._unfinished.clear()

    def start_afresh(self) -> None:
        """Between cases, so that clocks do not grow with each stream that was ever made."""
        self.wait_for_all()
        for stream in self._host:
            stream.clock = {stream: stream.clock.get(stream, 0)}
        self._host = {}

    def check_accesses(self, work: Work, accesses: Sequence[Accesses]) -> None:
        """Raises KernelFault if unordered work wrote what this touched, or read what it wrote."""
        unordered = [pair for pair in self._unfinished if not pair[0].precedes(work.clock)]
        self._unfinished.append((work, accesses))
        for earlier, theirs in unordered:
            for ours in accesses:
                if any(map(ours.conflict, theirs)):
                    raise wrong_stream(
                        f"{earlier} and {work} use the same bytes of {ours.name}, and at least "
                        "one writes them, with nothing to order the two"
                    )

    def deliver_later(self, work: Work, address: int, content: bytes) -> None:
        """A copy to pinned memory arrives only when something has waited for it."""
        self._in_flight.append((work, address, content))

    def _deliver(self, clock: Clock) -> None:
        if self._in_flight:
            for work, address, content in self._in_flight:
                if work.precedes(clock):
                    ctypes.memmove(address, content, len(content))
            self._in_flight = [copy for copy in self._in_flight if not copy[0].precedes(clock)]


def wrong_stream(message: str) -> KernelFault:
    return KernelFault(Finding(Kind.WRONG_STREAM, message))


ordering = Ordering()
