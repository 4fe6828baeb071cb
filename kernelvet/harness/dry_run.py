"""Validating a launcher's launches for a case that is given no memory."""

from collections.abc import Sequence

from kernelvet.harness.invoke import bind
from kernelvet.library import current
from kernelvet.model.case import MAX_BUFFER_BYTES, Operand
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.finding import Finding, KernelFault
from kernelvet.model.job import Activity, Job, Status, Verdict
from kernelvet.model.launch import Launch, Source
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor

# Made-up addresses, far from any number, so that one is known even inside a struct.
_FIRST_ADDRESS = 0x5EED << 47
_SPACING = 4 * MAX_BUFFER_BYTES


class NoMemory:
    """A workspace whose tensors have addresses, and nothing behind them."""

    def __init__(self, place: Place, job: Job) -> None:
        self.sources: list[Source] = []
        self.buffers = len(job.call.buffers)
        self._place, self._job = place, job

    def call(self, op: Op) -> None:
        views = self._job.call.tensors | self._job.call.named_outputs()
        current.case = self
        try:
            bind(op, self._job, lambda name: self._tensor(views[name]))()
        finally:
            current.case = None

    def locate(self, address: int) -> tuple[int, int] | None:
        """The buffer that an address is in or near, and how many bytes into it."""
        buffer, within = divmod(address - _FIRST_ADDRESS + _SPACING // 2, _SPACING)
        return (buffer, within - _SPACING // 2) if 0 <= buffer < self.buffers else None

    def _tensor(self, view: Operand) -> Tensor:
        layout = view.layout
        ptr = _FIRST_ADDRESS + view.buffer * _SPACING + layout.offset * view.dtype.itemsize
        return Tensor(layout.shape, layout.strides, view.dtype, ptr, self._place, None, self)

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        self.buffers += 1
        return self._tensor(Operand(self.buffers - 1, dtype, Layout.contiguous(shape)))

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.sources.append(launch.source)  # to get this far, its grid and block were valid


def dry_run(op: Op, place: Place, job: Job) -> Verdict:
    """An `invalid-launch`, or else DRY_RUN: nothing ran, so nothing passed."""
    _, finding = _plan(op, place, job)
    if finding:
        return Verdict(Status.FAILED, finding, place, activity=Activity(launches=1))
    return Verdict(Status.DRY_RUN, None, place)


def planned_kernels(op: Op, place: Place, job: Job) -> list[Source]:
    return _plan(op, place, job)[0]


def _plan(op: Op, place: Place, job: Job) -> tuple[list[Source], Finding | None]:
    workspace = NoMemory(place, job)
    try:
        workspace.call(op)
    except KernelFault as fault:
        return workspace.sources, fault.finding
    except (Exception, SystemExit):  # it may have reached for the memory, so it is not blamed
        pass
    return workspace.sources, None
