"""The stand-in's state for one case, or for all the time outside cases, and its faults.

Nothing can be raised through C++, so a fault is kept, and raised when the call returns to Python.
"""

import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakSet

from kernelvet.backends import watchdog
from kernelvet.backends.base import OPTIMISED
from kernelvet.backends.emulated import EmulatorBackend
from kernelvet.cudart import heap
from kernelvet.cudart.binary.backtrace import calling_line
from kernelvet.cudart.host_threads import thread
from kernelvet.cudart.ordering import Stream, ordering
from kernelvet.cudart.stream_checks import StreamChecks
from kernelvet.emulator import Machine
from kernelvet.library import current
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR
from kernelvet.model.tensor import Tensor

_NO_CALLER = StreamChecks(None, {})
_LONGEST_NAME = 160

lock = threading.RLock()  # held during each runtime call


class ProcessWorkspace:
    """Where kernels run outside any case: at import, or in a whole program."""

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict

    @functools.cached_property
    def backend(self) -> EmulatorBackend:
        backend = EmulatorBackend(EMULATOR)
        backend.strict = self._strict
        backend.begin(OPTIMISED, Trial())
        return backend

    def launch(self, launch: Launch, arguments: Sequence[bytes]) -> None:
        self.backend.launch(launch, arguments)


class Session:
    """What host code has done in one workspace, and what went wrong."""

    def __init__(self, workspace: Any) -> None:
        self.workspace = workspace
        self.failure: BaseException | None = None  # the first since control left Python
        self.unchecked: Finding | None = None  # a refused launch whose error nobody has read
        self.launches_after_failure = 0
        self.stream_checks = _NO_CALLER
        self._is_error_returned = False
        self._has_last_words = False
        self._mapped: WeakSet[heap.Allocation] = WeakSet()

    @functools.cached_property
    def machine(self) -> Machine | None:
        """None on a GPU."""
        machine: Machine | None = getattr(getattr(self.workspace, "backend", None), "machine", None)
        if machine:
            machine.find_buffer = self._map_older
        return machine

    def allocate(self, name: str, size: int, type_: heap.MemoryType) -> heap.Allocation:
        allocation = heap.allocate(name, size, type_, poisoned=self.machine is not None)
        if type_ == heap.MemoryType.DEVICE:
            self.map_new(allocation)
        return allocation

    def map_new(self, allocation: heap.Allocation) -> None:
        """As uninitialised. Any other allocation is mapped when a kernel first touches it."""
        if self.machine:
            self._mapped.add(allocation)
            allocation.map(self.machine, initialised=False)

    def free(self, allocation: heap.Allocation) -> None:
        if self.machine:
            self._map_older(allocation.address)  # so that a later use is told by its name
        self._mapped.discard(allocation)
        heap.free(allocation)

    def _map_older(self, address: int) -> None:
        if self.machine and (allocation := heap.find(address)) and allocation not in self._mapped:
            self._mapped.add(allocation)
            allocation.map(self.machine, initialised=True)

    def fail(self, error: BaseException) -> None:
        if self.failure is None or not isinstance(error, Exception):  # never lose a Ctrl-C
            self.failure, self.launches_after_failure = error, 0
            if isinstance(error, KernelFault | CannotCheck):
                self.leave_last_words(error)

    def leave_last_words(self, error: KernelFault | CannotCheck | None) -> None:
        """The outcome if the host code now exits, crashes or hangs."""
        if error or self._has_last_words:
            self._has_last_words = error is not None
            watchdog.last_words(error)

    def note(self, remark: str) -> None:
        """To be told with any finding."""
        getattr(self.workspace, "remarks", []).append(remark)

    def launch_refused(self, reason: str, *, is_error_returned: bool) -> None:
        """`<<<>>>` returns no error, so only a call that asks for the last one can have seen it."""
        line = calling_line(in_kernel_stub=not is_error_returned)
        refusal = Finding(Kind.INVALID_LAUNCH, reason, line)
        if self.unchecked is None or self._is_error_returned:
            self.unchecked = replace(refusal, message=f"{reason}, and nothing checked the error")
            self._is_error_returned = is_error_returned
        if self.failure is None:
            self.leave_last_words(KernelFault(refusal))

    def may_have_returned_error(self) -> None:
        """The host function returned something, which may be a refused launch's own result."""
        if self._is_error_returned:
            self.unchecked = None

    def work_accepted(self) -> None:
        """After a refused launch, this may be the fallback."""
        if self._is_error_returned:
            self.unchecked = None
        if self._has_last_words and self.machine and not (self.failure or self.unchecked):
            self.leave_last_words(None)

    def launch(self, launch: Launch, arguments: Sequence[bytes], stream: Stream) -> None:
        if self.machine:
            work = ordering.submit(launch.name, stream)
            try:
                self.workspace.launch(launch, arguments)
                if getattr(self.workspace, "too_large", False):
                    raise TooLarge(f"{launch.name} would take too long to emulate")
                self.stream_checks.check_launch(work, arguments, self.machine)
            except KernelFault as fault:
                if fault.finding.kind == Kind.INVALID_LAUNCH:
                    raise
                self.work_accepted()
                raise blamed_on(f"in {_shortened(launch.name)},", fault) from None
        self.work_accepted()

    @contextmanager
    def calling(self, stream: Stream, operands: Mapping[str, Tensor]) -> Iterator[None]:
        """Around a call into host code by a caller whose own work is on `stream`."""
        outer, self.stream_checks = self.stream_checks, StreamChecks(stream, operands)
        try:
            yield
            self.stream_checks.check_return()
        except Exception:
            self.unchecked = None  # the host code has given its own account
            raise
        finally:
            self.stream_checks = outer
            if outer is _NO_CALLER:
                ordering.start_afresh()
            self.raise_failure()

    def raise_failure(self) -> None:
        """Call on returning to Python. A refused launch is the cause of whatever followed it."""
        failure, unchecked = self.failure, self.unchecked
        self.failure = self.unchecked = None
        self.leave_last_words(None)
        if unchecked and isinstance(failure, KernelFault | None):
            raise KernelFault(unchecked)
        if failure:
            raise failure

    def host_address(self, address: int, size: int, *, write: bool) -> int:
        """Where the host finds these bytes. For device memory, the access is checked."""
        if not (heap.is_device_address(address) or heap.find(address)):
            return address
        assert self.machine is not None  # on a GPU, the real runtime copies
        return self.machine.access(address, size, write)


def _shortened(name: str) -> str:
    """An instance of CUTLASS's templates has a name of several kilobytes."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."


def blamed_on(culprit: str, fault: KernelFault) -> KernelFault:
    """Host code may launch and copy many times, so a finding says which it was."""
    if fault.finding.kind == Kind.WRONG_STREAM:
        return fault
    return KernelFault(replace(fault.finding, message=f"{culprit} {fault.finding.message}"))


_of_calls: dict[int, Session] = {}  # by the thread that is making each
_of_case: Session | None = None
outside = Session(ProcessWorkspace())


def session() -> Session:
    """That of the library call in progress, or else of the case being checked."""
    global _of_case
    if _of_calls:  # the host code may have started this thread
        return _of_calls.get(threading.get_ident()) or [*_of_calls.values()][-1]
    if current.case is None:
        return outside
    if _of_case is None or _of_case.workspace is not current.case:
        _of_case = Session(current.case)
        thread().last_error = 0  # an earlier case's is not this one's fault
    return _of_case


@contextmanager
def working_in(workspace: object) -> Iterator[Session]:
    """For a library call that may bring a workspace of its own."""
    if workspace is None or workspace is current.case:
        yield session()
        return
    _of_calls[threading.get_ident()] = own = Session(workspace)
    try:
        yield own
    finally:
        with lock:
            del _of_calls[threading.get_ident()]
