"""The stand-in's state for one case, or for all the time outside cases, and its faults.

Nothing can be raised through C++, so a fault is kept, and raised when the call returns to Python.
"""

import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from kernelvet.backends import watchdog
from kernelvet.backends.base import OPTIMISED, Backend
from kernelvet.backends.devices import open_backend
from kernelvet.cudart import heap
from kernelvet.cudart.binary.backtrace import calling_line
from kernelvet.cudart.ordering import Accesses, Stream, Work, ordering, wrong_stream
from kernelvet.emulator import Machine
from kernelvet.library import current
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import Finding, KernelFault, Kind
from kernelvet.model.launch import Launch
from kernelvet.model.place import EMULATOR
from kernelvet.model.tensor import Tensor

_MOST_WATCHED_BYTES = 64 << 20  # of one buffer, for races between streams

lock = threading.RLock()  # held during each runtime call


class ProcessWorkspace:
    """Where kernels run outside any case: at import, or in a whole program."""

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict

    @functools.cached_property
    def backend(self) -> Backend:
        backend = open_backend(EMULATOR)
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
        self._is_error_returned = False
        self._has_last_words = False
        self._mapped: set[heap.Allocation] = set()
        self._operands: list[tuple[str, int, int]] = []
        self._called: Work | None = None  # the caller's earlier work, which made the operands
        self._on_operands: dict[Stream, Work] = {}  # the latest work that uses one

    @functools.cached_property
    def machine(self) -> Machine | None:
        """None on a GPU, and in a dry run, where there is no memory."""
        machine: Machine | None = getattr(getattr(self.workspace, "backend", None), "machine", None)
        if machine:
            machine.find_buffer = self._map_older
        return machine

    def allocate(self, name: str, size: int, type_: heap.MemoryType) -> heap.Allocation:
        allocation = heap.allocate(name, size, type_, self.machine)
        if allocation.machines:
            self._mapped.add(allocation)
        return allocation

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
            self.failure = error
            if isinstance(error, KernelFault | CannotCheck):
                self.leave_last_words(error)

    def leave_last_words(self, error: KernelFault | CannotCheck | None) -> None:
        """The outcome if the host code now exits, crashes or hangs."""
        if error or self._has_last_words:
            self._has_last_words = error is not None
            watchdog.last_words(error)

    def note(self, remark: str) -> None:
        """To be told with any finding."""
        getattr(self.workspace, "settings", []).append(remark)

    def launch_refused(self, reason: str, *, is_error_returned: bool) -> None:
        """`<<<>>>` returns no error, so only a call that asks for the last one can have seen it."""
        refusal = Finding(
            Kind.INVALID_LAUNCH, reason, calling_line(in_kernel_stub=not is_error_returned)
        )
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

    def check_order(self, work: Work, pointers: Sequence[int]) -> None:
        """Work on an operand must follow the caller's. `pointers` are numbers that may be such."""
        if (called := self._called) and work.stream is not called.stream:
            for operand, low, high in self._operands:
                if any(low <= pointer < high for pointer in pointers):
                    self._on_operands[work.stream] = work
                    if not called.precedes(work.clock):
                        earlier = f"the caller's earlier work on {called.stream.name}"
                        raise wrong_stream(
                            f"{work} uses {operand}, and does not wait for {earlier}"
                        )

    def _buffers_at(self, pointers: Sequence[int]) -> list[tuple[str, int, int]]:
        """The name and the range of each operand or allocation that a pointer leads into."""
        found = {
            (a.name, a.address, a.address + a.data.size) for a in map(heap.find, pointers) if a
        }
        return sorted(
            found | {o for o in self._operands if any(o[1] <= p < o[2] for p in pointers)}
        )

    def launch(self, launch: Launch, arguments: Sequence[bytes], stream: Stream) -> None:
        if self.machine is None:
            return self.work_accepted()
        work = ordering.submit(launch.name, stream)
        pointers = possible_pointers(arguments) if ordering.has_other_streams else []
        try:
            self.workspace.launch(launch, arguments)
            self.check_order(work, pointers)
            if getattr(self.workspace, "too_large", False):
                raise TooLarge(f"{launch.name} would take too long to emulate")
            if pointers:
                accesses = [
                    Accesses(name, low, self.machine.touched(low, high - low))
                    for name, low, high in self._buffers_at(pointers)
                    if high - low <= _MOST_WATCHED_BYTES
                ]
                ordering.check_accesses(work, accesses)
        except KernelFault as fault:
            if fault.finding.kind == Kind.INVALID_LAUNCH:
                raise
            self.work_accepted()
            raise blamed_on(f"in {launch.name},", fault) from None
        return self.work_accepted()

    def check_copy_accesses(self, work: Work, copied: Sequence[tuple[int, int, int]]) -> None:
        """Each of `copied` is an address, a count of bytes and a mark."""
        if ordering.has_other_streams:
            accesses = [
                Accesses(name, address, np.broadcast_to(np.uint8(mark), size))
                for address, size, mark in copied
                for name, _, _ in self._buffers_at([address])[:1]
            ]
            ordering.check_accesses(work, accesses)

    @contextmanager
    def calling(self, stream: Stream, operands: Mapping[str, Tensor]) -> Iterator[None]:
        """Around a call into host code by a caller whose own work is on `stream`."""
        outer = self._called, self._operands, self._on_operands
        self._operands = [(name, *tensor.addresses()) for name, tensor in operands.items()]
        self._called, self._on_operands = ordering.submit("the call", stream), {}
        try:
            yield
            returned = ordering.submit("the return", stream)
            for work in self._on_operands.values():
                if not work.precedes(returned.clock):
                    reason = f"the caller's next work on {stream.name} does not wait for it"
                    self.fail(wrong_stream(f"{work} may still be running, and {reason}"))
        except Exception:
            self.unchecked = None  # the host code has given its own account
            raise
        finally:
            self._called, self._operands, self._on_operands = outer
            if self._called is None:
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
        if self.machine is None:
            raise TooLarge("the launcher copies memory, and this case has none")
        return self.machine.access(address, size, write)


def possible_pointers(arguments: Sequence[bytes]) -> list[int]:
    return [word for a in arguments for word in memoryview(a[: len(a) & ~7]).cast("Q")]


def blamed_on(culprit: str, fault: KernelFault) -> KernelFault:
    """Host code may launch and copy many times, so a finding says which it was."""
    if fault.finding.kind == Kind.WRONG_STREAM:
        return fault
    return KernelFault(replace(fault.finding, message=f"{culprit} {fault.finding.message}"))


class _State(threading.local):
    chosen: Session | None = None


_state = _State()
_of_case: Session | None = None
outside = Session(ProcessWorkspace())


def session() -> Session:
    """That of the library call on this thread, or else of the case being checked."""
    global _of_case
    if _state.chosen:
        return _state.chosen
    if current.case is None:
        return outside
    if _of_case is None or _of_case.workspace is not current.case:
        _of_case = Session(current.case)
    return _of_case


@contextmanager
def working_in(workspace: object) -> Iterator[Session]:
    """For a library call that brings its own workspace. None stands for the usual one."""
    before = _state.chosen
    if workspace is not None and workspace is not session().workspace:
        _state.chosen = Session(workspace)
    try:
        yield session()
    finally:
        _state.chosen = before
