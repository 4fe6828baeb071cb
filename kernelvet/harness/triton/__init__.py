"""Ops that launch Triton kernels. Neither Triton nor torch is imported for any other op."""

import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, TypeVar

from kernelvet.backends.devices import gpu_count
from kernelvet.harness.triton.detection import uses_triton as uses_triton
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.op import Op

if TYPE_CHECKING:
    from kernelvet.harness.workspace import GuardedWorkspace

T = TypeVar("T")


def supporting(op: Op, job: Job, stage: "GuardedWorkspace") -> AbstractContextManager[object]:
    """While an op runs, brings its Triton kernels to the stage."""
    if not uses_triton(op):
        return nullcontext()
    from kernelvet.harness.triton.running import running

    return running(job, stage)


def refuse_if_unnoticed(op: Op, error: BaseException, stage: "GuardedWorkspace") -> None:
    """An op is not blamed for the lack of a stand-in GPU that it was never given."""
    if "triton" not in sys.modules or stage.backend.place.kind == "cuda" or uses_triton(op):
        return
    scopes = [frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(scope.get("triton") is sys.modules["triton"] for scope in scopes):
        raise CannotCheck(
            f'{op} seems to use Triton. It needs framework="torch", and `import triton` at the '
            "top of its file"
        )


def may_have_needed_a_gpu() -> bool:
    """Whether an import that has just failed is worth another try with `import_without_gpu`."""
    return "triton" in sys.modules and "torch" in sys.modules and not gpu_count()


def import_without_gpu(load: Callable[[], T]) -> T:
    """For a module that asks about its GPU as it is imported."""
    from kernelvet.harness.triton.stand_in import stand_in_gpu

    with stand_in_gpu():
        return load()
