"""Ops that launch Triton kernels. Neither Triton nor torch is imported for any other op."""

import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from kernelvet.backends.devices import gpu_count
from kernelvet.harness.triton.detection import uses_triton as uses_triton
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.op import Op

T = TypeVar("T")


def supporting(op: Op, job: Job, workspace: GuardedWorkspace) -> AbstractContextManager[object]:
    """While an op runs, brings its Triton kernels to the workspace."""
    if not uses_triton(op):
        return nullcontext()
    from kernelvet.harness.triton.running import running

    return running(job, workspace)


def warm_up(op: Op) -> None:
    """Does once, ahead of forking, what Triton would otherwise do in each new process."""
    if uses_triton(op):
        from kernelvet.harness.triton.running import triton_key

        triton_key()


def refuse_if_unnoticed(op: Op, error: BaseException, workspace: GuardedWorkspace) -> None:
    """An op is not blamed for the lack of a stand-in GPU that it was never given."""
    if "triton" not in sys.modules or workspace.backend.place.is_gpu or uses_triton(op):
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


def triton_kernel_name(value: Any) -> str | None:
    """For a `@triton.jit` function, however it is wrapped in autotuners and heuristics."""
    jit = sys.modules.get("triton.runtime.jit")
    if jit is None or not issubclass(type(value), jit.KernelInterface):
        return None
    return triton_kernel_name(value.fn) or str(value.fn.__name__)
