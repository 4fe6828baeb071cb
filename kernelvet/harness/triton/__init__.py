"""Ops that launch Triton kernels. Triton is never imported for an op that does not import it."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from kernelvet.harness.patching import once_imported, patched
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.versions import version_problem


def supporting(op: Op, job: Job, workspace: GuardedWorkspace) -> AbstractContextManager[object]:
    """While an op runs, brings its Triton kernels to the workspace."""

    def support() -> AbstractContextManager[object]:
        if version_problem("triton"):
            return refusing_launches()
        from kernelvet.harness.triton.running import running

        return running(op, job, workspace)

    return once_imported("triton", support) if op.framework == "torch" else nullcontext()


def refusing_launches() -> AbstractContextManager[None]:
    """For a Triton whose internals we do not know. An op that launches nothing is still checked."""

    def refuse(*_: object, **__: object) -> None:
        raise CannotCheck(version_problem("triton"))

    return patched(sys.modules["triton"].JITFunction, run=refuse)


def warm_up(op: Op) -> None:
    """Does once, ahead of forking, what Triton would otherwise do in each new process."""
    if op.framework == "torch" and "triton" in sys.modules and not version_problem("triton"):
        from kernelvet.harness.triton.running import triton_key

        triton_key()


def triton_kernel_name(value: Any) -> str | None:
    """For a `@triton.jit` function, however it is wrapped in autotuners and heuristics."""
    jit = sys.modules.get("triton.runtime.jit")
    if jit is None or not issubclass(type(value), jit.KernelInterface):
        return None
    return triton_kernel_name(value.fn) or str(value.fn.__name__)
