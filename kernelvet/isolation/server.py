"""The fork server: `python -m kernelvet.isolation.server <socket descriptor>`.

It imports ops' files and never calls an op. So a fork of it is as good as a new process, and takes
milliseconds where importing PyTorch takes seconds. A server is for the emulator as one
architecture, which it shows to those files as their GPU, or else for all other places.
"""

import ctypes
import gc
import importlib
import os
import resource
import signal
import socket
import sys
import warnings
from contextlib import ExitStack, suppress
from typing import NoReturn

from kernelvet.emulator.native import runtime
from kernelvet.harness import triton
from kernelvet.harness.stand_in import Showing, has_an_earlier_build, showing_gpu
from kernelvet.isolation import child, heap, targets
from kernelvet.isolation.channel import Channel
from kernelvet.isolation.protocol import Fork, Reap
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import ops_in

_PR_SET_PDEATHSIG = 1


def _serve(channel: Channel) -> NoReturn:
    lasting = ExitStack()
    while True:
        request = channel.receive()
        if isinstance(request, Reap):
            channel.send(os.waitstatus_to_exitcode(os.waitpid(request.pid, 0)[1]))
            continue
        descriptors = channel.receive_descriptors()
        when = Showing.ALWAYS if request.place.is_emulator else Showing.NEVER
        lasting.enter_context(showing_gpu(when))  # each of its requests agrees with the first
        try:
            _import_what_is_needed(request)
        except CannotCheck as error:
            channel.send(error)
        else:
            # If it cannot serve again, it does the work itself, and the parent starts another.
            pid = _fork() if _is_alone() and not has_an_earlier_build() else os.getpid()
            if pid:
                channel.send(pid)
            if pid in (0, os.getpid()):
                channel.close()
                _die_with_the_parent()
                child.serve(request, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _import_what_is_needed(request: Fork) -> None:
    os.environ.clear()
    os.environ.update(request.environment)
    os.chdir(request.folder)
    sys.path[:] = dict.fromkeys([*request.import_path, *sys.path])
    for op in ops_in(targets.module_of(request.target)).values():
        triton.warm_up(op)
    if request.place.is_gpu:
        importlib.import_module("kernelvet.backends.cuda")
    elif request.place.is_emulator:
        importlib.import_module("kernelvet.backends.emulated")
        runtime()
    gc.freeze()  # the collector would walk all the imported modules, many times a second


def _is_alone() -> bool:
    """Whether no other thread runs. A fork would have none of a CUDA driver's, or of OpenMP's."""
    if len(os.listdir("/proc/self/task")) > 1:
        if not (pid := _fork()):  # numpy's BLAS ends its threads at any fork
            os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) == 1


def _fork() -> int:
    sys.stdout.flush()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid:
        with suppress(ProcessLookupError):
            os.setpgid(pid, pid)  # so that the parent can end it with all that it starts
    return pid


def _die_with_the_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    _die_with_the_parent()
    heap.keep_freed_arrays()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # shrinking a crash crashes many times
    with suppress(EOFError, ConnectionError):
        _serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
    os._exit(0)  # a lost device can hang or crash the libraries' exit handlers


if __name__ == "__main__":
    main()
