"""Validating a launcher's launches for a case that is given no memory."""

import itertools
from collections.abc import Sequence

from kernelvet.checks.invoke import bind
from kernelvet.launching import current
from kernelvet.model.case import MAX_BUFFER_BYTES, View
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.finding import Finding, KernelFault
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.launch import Launch, Source
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor


class _NoMemory:
    def __init__(self, place: Place, first_free_buffer: int) -> None:
        self.sources: list[Source] = []
        self._place = place
        self._free_buffers = itertools.count(first_free_buffer)

    def tensor(self, view: View) -> Tensor:
        layout = view.layout
        ptr = (view.buffer + 1) * MAX_BUFFER_BYTES + layout.offset * view.dtype.itemsize
        return Tensor(layout.shape, layout.strides, view.dtype, ptr, self._place, None, self)

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> Tensor:
        return self.tensor(View(next(self._free_buffers), dtype, Layout.contiguous(shape)))

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.sources.append(launch.source)  # to get this far, its grid and block were valid


def dry_run(op: Op, place: Place, job: Job) -> Verdict:
    """An `invalid-launch`, or else DRY_RUN: nothing ran, so nothing passed."""
    _, finding = _plan(op, place, job)
    return Verdict(
        Status.FAILED if finding else Status.DRY_RUN, finding, place, launches=1 if finding else 0
    )


def planned_kernels(op: Op, place: Place, job: Job) -> list[Source]:
    return _plan(op, place, job)[0]


def _plan(op: Op, place: Place, job: Job) -> tuple[list[Source], Finding | None]:
    case = job.case
    views = case.tensors | case.named_outputs()
    current.case = workspace = _NoMemory(place, len(case.buffers))
    call = bind(op, job, lambda name: workspace.tensor(views[name]))
    try:
        call()
    except KernelFault as fault:
        return workspace.sources, fault.finding
    except Exception:  # it may have reached for the memory, so it is not blamed
        pass
    finally:
        current.case = None
    return workspace.sources, None
