"""One run of a launcher on a staged case."""

import math
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hypothesis.errors import UnsatisfiedAssumption

import kernelvet
from kernelvet.backends.base import Backend
from kernelvet.frameworks import framework_named
from kernelvet.frameworks.base import our_own
from kernelvet.harness import triton
from kernelvet.harness.invoke import prepare
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.library import current
from kernelvet.model.dtypes import Array, dtype_name
from kernelvet.model.errors import CannotCheck, TooLarge
from kernelvet.model.finding import Finding, KernelFault, Kind, SourceLine, Uncompiled
from kernelvet.model.job import Job, Status
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR
from kernelvet.oracle.expectation import describe_error

_TINY_ELEMENTS = 64
_ENGINE = Path(kernelvet.__file__).parent


@dataclass
class Attempt:
    """Laid out, then called; `collect` completes it after the back end has finished."""

    stage: GuardedWorkspace | None = None
    status: Status = Status.PASSED
    fault: Finding | None = None
    returned: Any = None
    got: tuple[Array, ...] = ()

    def outcome(self) -> object:
        """Equal for two attempts that ended alike, bit for bit."""
        return self.fault, [(array.shape, array.tobytes()) for array in self.got]

    def collect(self) -> None:
        if self.stage is None or self.fault or self.status not in (Status.PASSED, Status.REFUSED):
            return
        self.got, self.fault = self.stage.collect()
        if self.status == Status.PASSED and not self.got and self.stage.framework:
            if self.returned is None:
                raise CannotCheck("the op returned None: return the result, or take `out`")
            several = isinstance(self.returned, tuple | list)
            arrays = self.returned if several else [self.returned]
            with our_own("read the op's result"):
                self.got = tuple(map(self.stage.framework.to_numpy, arrays))


def lay_out(op: Op, backend: Backend, job: Job) -> Attempt:
    if any(dtype_name(view.dtype) not in backend.dtypes for view in job.call.views()):
        return Attempt(status=Status.DECLINED)
    framework = framework_named(op.framework) if op.framework else None
    limited = backend.place.device_type == EMULATOR.device_type and not job.thorough
    limit = job.thread_limit if limited else math.inf
    try:
        return Attempt(
            GuardedWorkspace(backend, job.call, job.expectation.values, limit, framework)
        )
    except TooLarge:
        return Attempt(status=Status.TOO_LARGE)


def call_launcher(op: Op, job: Job, attempt: Attempt) -> None:
    if (stage := attempt.stage) is None:
        return
    refusal = job.expectation.refusal
    call = prepare(op, job, stage)
    current.case = stage
    try:
        attempt.returned = call()
    except KernelFault as fault:
        attempt.fault = fault.finding
        # An invalid launch never reaches the stage. A case that did not compile is no launch.
        stage.launches = 0 if isinstance(fault.finding, Uncompiled) else max(stage.launches, 1)
    except UnsatisfiedAssumption:
        attempt.status = Status.DECLINED
    except TooLarge:
        attempt.status = Status.TOO_LARGE
    except CannotCheck:
        raise
    except (Exception, SystemExit) as error:
        if refusal and isinstance(error, op.raises[job.expectation.refusal_position]):
            attempt.status = Status.REFUSED
        elif stage.too_large or (_is_out_of_memory(error) and _may_run_out(job, stage)):
            attempt.status = Status.TOO_LARGE
        else:
            triton.refuse_if_unnoticed(op, error, stage)
            wanted = f", where its reference raised {refusal}" if refusal else ""
            message = f"the op raised {describe_error(error)}{wanted}"
            attempt.fault = Finding(Kind.EXCEPTION, message, _raised_at(error))
    else:
        if refusal:
            attempt.fault = Finding(
                Kind.EXCEPTION, f"the op accepted inputs on which its reference raised {refusal}"
            )
        elif stage.too_large:
            attempt.status = Status.TOO_LARGE
    finally:
        current.case = None


def _is_out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or "OutOfMemory" in type(error).__name__
        or "can't allocate memory" in str(error)
    )


def _may_run_out(job: Job, stage: GuardedWorkspace) -> bool:
    """On a tiny case, only a wrong size exhausts the host. Others may have filled a GPU."""
    case = job.call
    return case.size > _TINY_ELEMENTS or case.is_far_flung or stage.backend.place.kind == "cuda"


def _raised_at(error: BaseException) -> tuple[SourceLine, ...]:
    """The innermost line of the op's own file."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_ENGINE)
        or Path(frame.filename).is_relative_to(_ENGINE / "ops")
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return tuple(SourceLine(frame.filename, frame.lineno or 0) for frame in own[-1:])
