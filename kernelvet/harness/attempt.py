"""One call of the op's function, and how it ended."""

from bdb import BdbQuit
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from hypothesis.errors import UnsatisfiedAssumption

from kernelvet.backends import memory_limit
from kernelvet.backends.base import Backend
from kernelvet.frameworks.base import internal_step
from kernelvet.harness.invoke import prepare
from kernelvet.harness.refusals import is_refusal
from kernelvet.harness.tracebacks import exception_finding, rejection_reason
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.library import current
from kernelvet.model.dtypes import KNOWN_DTYPES, Array, dtype_name
from kernelvet.model.errors import CannotCheck, Skipped, TooLarge, is_out_of_memory, is_skip
from kernelvet.model.finding import Finding, KernelFault, Kind, Uncompiled
from kernelvet.model.job import Activity, Job, Status
from kernelvet.model.op import Op

_TINY_ELEMENTS = 64
_NO_FAULT_OF_THE_KERNEL = (SystemExit, KeyboardInterrupt, BdbQuit, ImportError)


@dataclass
class Attempt:
    """Laid out, then called; `collect` completes it after the back end has finished."""

    op: Op
    job: Job
    workspace: GuardedWorkspace | None = None
    status: Status = Status.PASSED
    reason: str = ""  # why the op rejected the call
    fault: Finding | None = None
    returned: Any = None
    got: tuple[Array, ...] = ()

    @classmethod
    def laid_out(cls, op: Op, job: Job, backend: Backend) -> "Attempt":
        views = () if backend.dtypes is KNOWN_DTYPES else job.call.views()
        if views and any(dtype_name(view.dtype) not in backend.dtypes for view in views):
            return cls(op, job, status=Status.DECLINED)
        try:
            return cls(op, job, GuardedWorkspace(op, backend, job))
        except (TooLarge, MemoryError):
            return cls(op, job, status=Status.NO_MEMORY)

    @property
    def activity(self) -> Activity:
        return self.workspace.activity if self.workspace else Activity()

    def outcome(self) -> object:
        """Equal for two attempts that ended alike, bit for bit."""
        return self.fault, _bits(self.got)

    def gave(self, results: Sequence[Array]) -> bool:
        return _bits(self.got) == _bits(results)

    def call(self) -> None:
        if (workspace := self.workspace) is None:
            return
        function = prepare(self.op, self.job, workspace)
        current.case = workspace
        try:
            self._run(function, workspace)
        except KernelFault as fault:
            self.fault = fault.finding
            # An invalid launch never reaches the workspace. One that did not compile is no launch.
            launches = max(self.activity.launches, 1)
            self.activity.launches = 0 if isinstance(fault.finding, Uncompiled) else launches
        except UnsatisfiedAssumption:
            self.status = Status.DECLINED
        except TooLarge:
            self.status = Status.TOO_LARGE
        except CannotCheck:
            raise
        except BaseException as error:
            self._explain(error, workspace)
        else:
            if refusal := self.job.expectation.refusal:
                message = f"the op accepted inputs on which its reference raised {refusal}"
                self.fault = Finding(Kind.EXCEPTION, message)
            elif workspace.too_large:
                self.status = Status.TOO_LARGE
        finally:
            current.case = None

    def _run(self, function: Callable[[], Any], workspace: GuardedWorkspace) -> None:
        """A launch's fault or gap stands, even if the op catches it and raises something else."""
        try:
            with memory_limit.imposed() if self.job.call.partial else nullcontext():
                self.returned = function()
        except Exception as error:
            if not workspace.failure or isinstance(error, KernelFault | CannotCheck):
                raise
        if workspace.failure:
            raise workspace.failure

    def _explain(self, error: BaseException, workspace: GuardedWorkspace) -> None:
        op, expectation = self.op, self.job.expectation
        if is_skip(error):
            raise Skipped(f"the op asked to be skipped: {error}")
        if expectation.refusal and isinstance(error, op.raises[expectation.refusal_position]):
            self.status = Status.REFUSED
        elif workspace.too_large:
            self.status = Status.TOO_LARGE
        elif is_out_of_memory(error) and self._may_run_out(workspace):
            self.status = Status.NO_MEMORY
        elif is_refusal(op, error):
            self.status = Status.REJECTED
            self.reason = rejection_reason(error)
        elif isinstance(error, _NO_FAULT_OF_THE_KERNEL):
            raise CannotCheck(exception_finding(error).located)
        else:
            wanted = f", where its reference raised {expectation.refusal}"
            self.fault = exception_finding(error, wanted if expectation.refusal else "")

    def _may_run_out(self, workspace: GuardedWorkspace) -> bool:
        """On a tiny call, only a wrong size exhausts the host. Others may have filled a GPU."""
        call = self.job.call
        return call.size > _TINY_ELEMENTS or call.has_huge_strides or workspace.backend.place.is_gpu

    def collect(self) -> None:
        """Takes the results, and frees the memory."""
        if (workspace := self.workspace) is None:
            return
        if self.job.call.partial:
            self._settle_partial_run()
        elif not self.fault and self.status in (Status.PASSED, Status.REFUSED):
            self.got, self.fault = workspace.collect()
            if self.status == Status.PASSED and workspace.framework:
                with internal_step("read the op's result"):
                    self.got += tuple(map(workspace.framework.to_numpy, self._returned_results()))
        workspace.release()

    def _settle_partial_run(self) -> None:
        """Any other fault may come of the memory that it lacked, or the blocks that never ran."""
        if self.fault and self.fault.kind in (Kind.INVALID_LAUNCH, Kind.INDEX_OVERFLOW):
            return
        if self.fault or self.status == Status.NO_MEMORY:
            self.fault, self.status = None, Status.TOO_LARGE
        elif self.status == Status.PASSED:
            self.status = Status.PARTIAL

    def _returned_results(self) -> list[Any]:
        """Those that are in no output operand. An op may return its in-place results as well."""
        in_place, wanted = len(self.got), len(self.job.expectation.results)
        if in_place >= wanted > 0:
            return []
        if self.returned is None:
            raise CannotCheck("the op returned None: return the result, or take `out`")
        arrays = list(self.returned) if isinstance(self.returned, tuple | list) else [self.returned]
        return arrays[in_place:] if len(arrays) == wanted else arrays


def _bits(arrays: Sequence[Array]) -> list[object]:
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]
