"""The parent's end of the fork server, and of the processes that it starts."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Self

from kernelvet.backends.watchdog import Countdown
from kernelvet.isolation import heap
from kernelvet.isolation.channel import Channel
from kernelvet.isolation.protocol import CHILD_VARIABLE, STACK_SIGNAL, Fork, LastWords, Reap
from kernelvet.model.architecture import EMULATED_VARIABLE, Architecture, emulated_architecture
from kernelvet.model.errors import CannotCheck, OutOfTime
from kernelvet.model.place import Place
from kernelvet.model.target import Target

_LAST_WORDS_BYTES = 4096
_SUSPECT_SECONDS = 2


@dataclass
class Died(Exception):
    """A process ended before it had answered."""

    status: int  # as `subprocess` gives it
    errors: str  # the end of its standard error
    stack: str  # as `faulthandler` wrote it
    cause: Exception | None  # that it named beforehand
    has_timed_out: bool


class Process:
    """A child that has imported an op and, when it starts, has never called it."""

    def __init__(self) -> None:
        ours, self._theirs = socket.socketpair()
        self._channel = Channel(ours)
        self._files = [tempfile.TemporaryFile("a+b") for _ in range(3)]  # noqa: SIM115
        self._errors, self._stack, shared = self._files
        self._countdown = Countdown(shared.fileno())
        self._has_timed_out = False
        self._relayed = 0
        self._last_words: Exception | None = None
        self._pid: int | None = None
        self._reap: Callable[[], int] = int

    def descriptors(self) -> list[int]:
        return [self._theirs.fileno(), *(file.fileno() for file in self._files)]

    def started(self, pid: int, reap: Callable[[], int]) -> None:
        self._pid, self._reap = pid, reap
        self._theirs.close()

    def send(self, request: object) -> None:
        with contextlib.suppress(ConnectionError):  # receiving then tells how it died
            self._channel.send(request)

    def receive(self, deadline: float = float("inf")) -> Any:
        """Its next answer. Raises the error that it sends, or Died, or OutOfTime."""
        try:
            while isinstance(answer := self._next_message(deadline), LastWords):
                self._last_words = answer.error
        except (EOFError, ConnectionError):
            _wait_for_the_end_of(self._pid, seconds=5)
            errors, stack = _tail(self._errors), _tail(self._stack)
            raise Died(self._end(), errors, stack, self._last_words, self._has_timed_out) from None
        self._last_words = None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _next_message(self, deadline: float) -> Any:
        while not self._channel.poll(min(0.2, max(deadline - time.monotonic(), 0))):
            left, length = self._countdown.read()
            # Twice, since the child may have been writing it.
            if left < 0 and self._countdown.read()[0] < 0 and self._pid:
                self._has_timed_out = True
                os.kill(self._pid, STACK_SIGNAL)
                raise EOFError
            if time.monotonic() > deadline:
                if length - left > _SUSPECT_SECONDS:
                    raise CannotCheck(
                        f"the time ran out when a call had run for {length - left:.0f} s, and it "
                        "may never end. Give more time than the timeout"
                    )
                raise OutOfTime
            # A process that it forked may still hold the socket.
            if _has_ended(self._pid) and not self._channel.poll():
                raise EOFError
        return self._channel.receive()

    def new_errors(self) -> str:
        """What it has written to standard error since this was last called."""
        descriptor = self._errors.fileno()
        new = os.pread(descriptor, os.fstat(descriptor).st_size - self._relayed, self._relayed)
        self._relayed += len(new)
        return new.decode(errors="replace")

    def close(self) -> None:
        self._end()
        self._channel.close()
        self._theirs.close()
        for file in self._files:
            file.close()

    def _end(self) -> int:
        pid, self._pid = self._pid, None
        if pid is None:
            return 0
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        return self._reap()


def _has_ended(pid: int | None) -> bool:
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def _wait_for_the_end_of(pid: int | None, seconds: float) -> None:
    """Its socket closes a little before its exit status is settled."""
    deadline = time.monotonic() + seconds
    while not _has_ended(pid) and time.monotonic() < deadline:
        time.sleep(0.001)


def _tail(file: IO[bytes]) -> str:
    start = max(0, os.fstat(file.fileno()).st_size - _LAST_WORDS_BYTES)
    return os.pread(file.fileno(), _LAST_WORDS_BYTES, start).decode(errors="replace")


class _Server:
    def __init__(self, architecture: Architecture) -> None:
        if CHILD_VARIABLE in os.environ:
            raise CannotCheck(
                'a worker imports this file: put kv.check under `if __name__ == "__main__":`'
            )
        ours, theirs = socket.socketpair()
        self.architecture = architecture
        self.channel = Channel(ours)
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kernelvet.isolation.server", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stderr=self.errors,
            pass_fds=[theirs.fileno()],
            env=_environment(architecture),
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the whole group
        )
        theirs.close()

    def reap(self, pid: int) -> int:
        try:
            self.channel.send(Reap(pid))
            return int(self.channel.receive())
        except (EOFError, OSError):  # it was killed, and took its processes with it
            return -signal.SIGKILL

    def end(self) -> int:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.channel.close()
        self.errors.close()
        return self.process.wait()


def _import_path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path]


def _environment(architecture: Architecture) -> dict[str, str]:
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(_import_path()),
        CHILD_VARIABLE: "1",
        EMULATED_VARIABLE: str(architecture),
    }


class Worker:
    """Starts new processes for ops. Sharing one between checks saves importing their files anew."""

    def __init__(self) -> None:
        heap.keep_freed_arrays()  # for the reference, which runs in this process
        self._servers = [_Server(emulated_architecture())]  # it starts while the parent imports
        self._unused = list(self._servers)
        self._idle: dict[Architecture | None, _Server] = {}  # None for all but the emulator

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._unused, self._idle = [], {}
        while self._servers:
            self._servers.pop().end()

    def start(self, target: Target, place: Place, architecture: Architecture) -> Process:
        emulated = architecture if place.is_emulator else None
        server = self._idle.pop(emulated, None) or self._new_server(emulated)  # until it answers
        environment = _environment(server.architecture)
        process = Process()
        try:
            server.channel.send(Fork(target, place, environment, os.getcwd(), _import_path()))
            server.channel.send_descriptors(process.descriptors())
            answer = server.channel.receive()
        except (EOFError, ConnectionError):
            said = "".join(f": {line}" for line in _tail(server.errors).splitlines()[-1:])
            answer = CannotCheck(f"the worker died while it imported the op{said}")
        else:
            if answer != server.process.pid:
                self._idle[emulated] = server
        if isinstance(answer, CannotCheck):
            process.close()
            raise answer
        is_fork = answer != server.process.pid
        process.started(answer, (lambda: server.reap(answer)) if is_fork else server.end)
        return process

    def _new_server(self, emulated: Architecture | None) -> _Server:
        if self._unused and emulated in (None, self._unused[0].architecture):
            return self._unused.pop()
        server = _Server(emulated or emulated_architecture())
        self._servers = [s for s in self._servers if s.process.returncode is None] + [server]
        return server
