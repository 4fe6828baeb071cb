"""The parent's end of a restartable child process."""

import contextlib
import linecache
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from typing import Any, Self

from kernelvet.backends.base import DeviceLost
from kernelvet.isolation.channel import Channel
from kernelvet.isolation.protocol import CHILD_VARIABLE, DONE, CompilePtx, RunJobs, TakeFeedback
from kernelvet.model.errors import CannotCheck
from kernelvet.model.feedback import Feedback
from kernelvet.model.finding import Finding, Kind, SourceLine
from kernelvet.model.job import Status, Verdict
from kernelvet.model.launch import Source
from kernelvet.model.place import Place

_FRAME = re.compile(r'File "(.+)", line (\d+) in ')
_LAST_WORDS_BYTES = 4096


class _Child:
    def __init__(self) -> None:
        if CHILD_VARIABLE in os.environ:
            raise CannotCheck(
                'a worker imports this file: put kv.check under `if __name__ == "__main__":`'
            )
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kernelvet.isolation.child", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stderr=self._errors,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": path, CHILD_VARIABLE: "1"},
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the whole group
        )
        theirs.close()

    def receive(self) -> Any:
        """Raises EOFError once it is dead, even if a process that it forked holds the socket."""
        while not self.channel.poll(0.5):
            if self._process.poll() is not None and not self.channel.poll():
                raise EOFError
        return self.channel.receive()

    def end(self, grace: float = 0) -> tuple[int, str]:
        """Its exit status, and the end of its standard error."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.channel.close()
        with self._errors as errors:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
            return self._process.wait(), errors.read().decode(errors="replace")


class _Died(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Worker:
    """Runs jobs in a child process, which it starts again after a crash or a hang."""

    def __init__(self) -> None:
        self._child: _Child | None = _Child()  # now, so that it starts while the parent imports
        self._pending: RunJobs | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        child, self._child, self._pending = self._child, None, None
        if child is not None:
            child.end()

    def submit(self, request: RunJobs) -> None:
        """Starts the jobs. The caller is free until `collect`."""
        if self._pending is not None:  # abandoned by an exception: its answers are still to come
            self.close()
        self._pending = request
        self._send(request)

    def collect(self) -> list[Verdict]:
        """A verdict for each job, though it may stop at one that failed."""
        request = self._pending
        assert request is not None
        verdicts: list[Verdict] = []
        try:
            self._read(request, verdicts)
        except _Died as death:
            return verdicts + self._after_death(request, len(verdicts), death.finding)
        except CannotCheck:
            if not any(verdict.finding for verdict in verdicts):
                raise
        return verdicts

    def run(self, request: RunJobs) -> list[Verdict]:
        self.submit(request)
        return self.collect()

    def take_feedback(self, place: Place) -> Feedback:
        if self._child is None or self._pending is not None:
            return Feedback()
        self._send(TakeFeedback(place))
        feedback: Feedback = self._receive()
        return feedback

    def compile_ptx(self, source: Source) -> str | None:
        """None if it does not compile."""
        self._send(CompilePtx(source))
        try:
            ptx: str | None = self._receive()
        except _Died as death:
            raise CannotCheck(f"while compiling, {death.finding.message}") from None
        return ptx

    def _send(self, request: object) -> None:
        self._child = self._child or _Child()
        with contextlib.suppress(ConnectionError):  # receiving then tells how it died
            self._child.channel.send(request)

    def _read(self, request: RunJobs, verdicts: list[Verdict]) -> None:
        try:
            self._receive()
        except _Died as death:
            raise CannotCheck(f"before any case ran, {death.finding.message}") from None
        while (answer := self._receive()) != DONE:
            verdicts += answer
        self._pending = None

    def _receive(self) -> Any:
        assert self._child is not None
        try:
            answer = self._child.receive()
        except (EOFError, ConnectionError):
            child, request, self._child, self._pending = self._child, self._pending, None, None
            raise _Died(_cause_of_death(*child.end(grace=5), request)) from None
        if isinstance(answer, DeviceLost):
            self.close()
            kind = Kind.MISALIGNED_ACCESS if "misaligned" in str(answer).lower() else Kind.CRASH
            raise _Died(Finding(kind, f"the GPU stopped with {answer}"))
        if isinstance(answer, CannotCheck):
            self._pending = None
            raise answer
        return answer

    def _after_death(self, request: RunJobs, done: int, finding: Finding) -> list[Verdict]:
        """Any job since the last verdict may be the cause, so each runs again alone."""
        died = Verdict(Status.FAILED, finding, request.place)
        if len(request.jobs) == 1:
            return [died]
        verdicts: list[Verdict] = []
        for job in request.jobs[done:]:
            verdicts += self.run(replace(request, jobs=[job]))
            if verdicts[-1].finding:
                return verdicts
        if finding.kind == Kind.HANG:  # a library was compiling for the first time
            return verdicts
        message = f"{finding.message}, in this case or one near it; none does so alone"
        return [replace(died, finding=replace(finding, message=message))]


def _cause_of_death(status: int, errors: str, request: RunJobs | None) -> Finding:
    if status == -signal.SIGKILL:
        raise CannotCheck("the worker was killed from outside, perhaps for lack of memory")
    said, _, stack = errors.partition("Fatal Python error")
    file = str(request.target.file) if request else None
    own = [int(line) for name, line in _FRAME.findall(stack or errors) if name == file]
    lines = tuple(
        SourceLine(str(file), n, linecache.getline(str(file), n).strip()) for n in own[:1]
    )
    if status == -signal.SIGALRM and request:
        return Finding(Kind.HANG, f"the op had not finished after {request.timeout:g} s", lines)
    how = (
        f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    )
    last_words = "".join(f": {line.strip()}" for line in said.strip().splitlines()[-1:])
    return Finding(Kind.CRASH, f"the process {how}{last_words}", lines)
