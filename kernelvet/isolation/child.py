"""The child process: `python -m kernelvet.isolation.child <socket descriptor>`."""

import ctypes
import faulthandler
import functools
import gc
import os
import resource
import signal
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from kernelvet.backends import watchdog
from kernelvet.backends.base import Backend, DeviceLost
from kernelvet.backends.devices import open_backend
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.harness.judge import Judge
from kernelvet.harness.triton import uses_triton
from kernelvet.isolation import heap, targets
from kernelvet.isolation.channel import Channel
from kernelvet.isolation.protocol import DONE, READY, CompilePtx, RunJobs, TakeFeedback
from kernelvet.model.errors import CannotCheck, CompileError, NeedsKernels
from kernelvet.model.finding import Kind
from kernelvet.model.job import Verdict
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR
from kernelvet.strategies.engine import inside_a_test

_PR_SET_PDEATHSIG = 1
_SECONDS_BETWEEN_ANSWERS = 0.1  # a crash costs the verdicts not yet sent

_backend = functools.cache(open_backend)
_beyond_the_emulator: set[Op] = set()


def _rehearse(op: Op, request: RunJobs) -> tuple[int, Verdict] | None:
    """The first far-flung case that fails on the emulator.

    On a GPU no guard band covers such a span, and a wrapped offset would cost the context.
    """
    if request.place.kind != "cuda" or op in _beyond_the_emulator:
        return None
    if op.framework and not uses_triton(op):
        return None
    for position, job in enumerate(request.jobs):
        if job.call.is_far_flung and not job.dry:
            try:
                judge = Judge(op, _backend(EMULATOR), request.timeout, all_builds=False)
                (verdict,) = judge.verdicts([replace(job, repeats=1)])
            except CannotCheck:
                _beyond_the_emulator.add(op)
                return None
            if op.framework and not verdict.launches:
                continue  # only the library's own CPU code ran
            # The GPU may allow a launch that sm_80 does not, and the launcher may be GPU-only.
            if verdict.finding and verdict.finding.kind not in (
                Kind.INVALID_LAUNCH,
                Kind.EXCEPTION,
            ):
                return position, verdict
    return None


def _answers(request: RunJobs | TakeFeedback | CompilePtx) -> Iterator[object]:
    if isinstance(request, CompilePtx):
        try:
            yield compile_ptx(request.source).code
        except CompileError:
            yield None
        return
    backend = _backend(request.place)
    if isinstance(request, TakeFeedback):
        yield backend.take_feedback()
        return
    op = targets.load(request.target)  # outside a test, where its module may use @given
    backend.substitute(request.mutants)
    yield READY
    with inside_a_test():
        yield from _verdicts(op, backend, request)
    yield DONE


def _verdicts(op: Op, backend: Backend, request: RunJobs) -> Iterator[list[Verdict]]:
    count, rehearsed = _rehearse(op, request) or (len(request.jobs), None)
    verdicts, sent = [], time.monotonic()
    try:
        judge = Judge(op, backend, request.timeout, request.all_builds)
        for verdict in judge.verdicts(request.jobs[:count]):
            verdicts.append(verdict)
            if verdict.finding and not request.keep_going:
                break
            if time.monotonic() > sent + _SECONDS_BETWEEN_ANSWERS:
                yield verdicts
                verdicts, sent = [], time.monotonic()
        else:
            verdicts += filter(None, [rehearsed])
    except Exception:
        backend.finish()  # after a sticky error any call may fail: this names the cause
        yield verdicts
        raise
    yield verdicts


def serve(channel: Channel) -> None:
    while True:
        request = channel.receive()
        try:
            for answer in _answers(request):
                channel.send(answer)
        except DeviceLost as error:
            channel.send(error)
            return
        except CannotCheck as error:
            channel.send(
                NeedsKernels(*error.args)
                if isinstance(error, NeedsKernels)
                else CannotCheck(str(error))
            )
        except Exception:
            channel.send(CannotCheck(f"kernelvet itself failed:\n{traceback.format_exc()}"))
        finally:
            watchdog.arm(0)
            sys.stdout.flush()
            heap.trim_now_and_then()


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # never outlive the parent
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # shrinking a crash crashes many times
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGALRM, all_threads=False, chain=True)
    gc.freeze()  # the collector would walk all the imported modules, many times a second
    with suppress(EOFError, ConnectionError):
        serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
    os._exit(0)  # a lost device can hang or crash the libraries' exit handlers


if __name__ == "__main__":
    main()
