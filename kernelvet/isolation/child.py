"""The process that calls one op, on one place."""

import faulthandler
import functools
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

from kernelvet.backends import watchdog
from kernelvet.backends.base import Backend, DeviceLost
from kernelvet.backends.devices import open_backend
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.harness.judge import Judge
from kernelvet.isolation import heap, setup, targets
from kernelvet.isolation.channel import Channel
from kernelvet.isolation.protocol import (
    STACK_SIGNAL,
    ApplySetup,
    CompareSetup,
    CompilePtx,
    Fork,
    LastWords,
    RunJobs,
)
from kernelvet.model.architecture import emulated_architecture
from kernelvet.model.errors import CannotCheck, CompileError
from kernelvet.model.feedback import Feedback
from kernelvet.model.op import Op
from kernelvet.strategies.engine import inside_a_test

_SECONDS_BETWEEN_ANSWERS = 0.1  # a crash costs the verdicts not yet sent


class _Child:
    def __init__(self, start: Fork) -> None:
        self._start = start
        self._op: Op | None = None  # until the parent sends it, if its file has none of that name
        with suppress(CannotCheck):
            self._op = targets.load(start.target)

    @functools.cached_property
    def _backend(self) -> Backend:
        return open_backend(self._start.place)

    def answers(self, request: object) -> Iterator[object]:
        match request:
            case RunJobs():
                op = self._op or targets.load(self._start.target)
                with inside_a_test():
                    yield from self._verdicts(op, request)
                yield self._backend.take_feedback() if request.with_coverage else Feedback()
            case CompareSetup(fingerprints):
                yield setup.differing(self._op, fingerprints)
            case ApplySetup(pickled):
                self._op = setup.apply(pickled) or self._op
                yield None
            case CompilePtx(source):
                try:
                    yield compile_ptx(source, capability=emulated_architecture().capability).ptx
                except CompileError:
                    yield None

    def _verdicts(self, op: Op, request: RunJobs) -> Iterator[object]:
        verdicts, sent = [], time.monotonic()
        try:
            for verdict in Judge(op, self._backend, request.options).verdicts(request.jobs):
                verdicts.append(verdict)
                if verdict.finding and not request.options.keep_going:
                    break
                if time.monotonic() > sent + _SECONDS_BETWEEN_ANSWERS:
                    yield verdicts
                    verdicts, sent = [], time.monotonic()
        except Exception:
            self._backend.finish()  # after a sticky error any call may fail: this names the cause
            yield verdicts
            raise
        yield verdicts


def serve(start: Fork, connection: int, errors: int, stack: int, countdown: int) -> NoReturn:
    """Answers requests until the parent hangs up, which raises EOFError."""
    os.dup2(errors, 2)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(STACK_SIGNAL, stack, all_threads=False, chain=True)
    channel, child = Channel(socket.socket(fileno=connection)), _Child(start)
    watchdog.countdown = watchdog.Countdown(countdown)
    watchdog.last_words = lambda error: channel.send(LastWords(error))
    while True:
        request = channel.receive()
        try:
            for answer in child.answers(request):
                sys.stdout.flush()
                sys.stderr.flush()
                channel.send(answer)
        except (CannotCheck, DeviceLost) as error:
            channel.send(error)
        except Exception:
            channel.send(CannotCheck(f"kernelvet itself failed:\n{traceback.format_exc()}"))
        finally:
            watchdog.arm(0)
            heap.trim_now_and_then()
