"""Calling the code under test: forwards or backwards, on tensors or on a library's own arrays."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from kernelvet.frameworks.base import Framework, internal_step
from kernelvet.harness import triton
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.model.case import INCOMING, RESULT, Operand, numbered
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.op import AUTOGRAD, Op
from kernelvet.oracle.expectation import own_copy
from kernelvet.oracle.gradient import differentiated


def prepare(op: Op, job: Job, workspace: GuardedWorkspace) -> Callable[[], Any]:
    """The call, ready to make. An error in getting this far is ours, and never the op's."""
    framework, backend = workspace.framework, workspace.backend
    if framework is None:
        return bind(op, job, workspace.operand)

    if not framework.runs_on(backend.place):  # CuPy would take host memory for the GPU's
        raise CannotCheck(f"{op.framework} has no arrays on {backend.place}")

    def operand(name: str) -> Any:
        dtype = workspace.tensors[name].dtype
        with internal_step(f"give {op.framework} the {dtype} tensor {name}"):
            return workspace.operand(name)

    if op.backward == AUTOGRAD and job.call.is_backward:
        call = _through_autograd(op, job, operand, framework)
    else:
        call = bind(op, job, operand)

    def call_in_library() -> Any:
        with ExitStack() as stack:
            with internal_step(f"set {op.framework} up"):
                poison = 0 if job.call.partial else job.call.output_poison
                stack.enter_context(framework.running(backend.place, backend.stream, poison))
                stack.enter_context(triton.supporting(op, job, workspace))
                if job.call.partial:
                    stack.enter_context(framework.running_in_part(workspace.allocate_unbacked))
            return call()

    return call_in_library


def bind(op: Op, job: Job, operand: Callable[[str], Any]) -> partial[Any]:
    """The op's function, or in a gradient case its backward function, with its arguments."""
    arguments = arguments_of(op, job, operand)
    if not job.call.is_backward:
        return partial(op.function, **arguments)
    assert callable(op.backward)
    parameters = inspect.signature(op.backward).parameters.values()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
        arguments = {p.name: arguments[p.name] for p in parameters if p.name in arguments}
    return partial(op.backward, **arguments)


def arguments_of(op: Op, job: Job, operand: Callable[[str], Any]) -> dict[str, Any]:
    """By parameter name. `operand` turns a tensor's name into what the op is handed for it."""
    call = job.call
    arguments = {
        name: operand(name) if isinstance(value, Operand) else own_copy(value)
        for name, value in call.inputs.items()
    }
    for stem, operands in ((INCOMING, call.grad_outputs), (RESULT, call.forward_outputs)):
        given = tuple(operand(numbered(stem, n, len(operands))) for n in range(len(operands)))
        if given:
            arguments[stem] = given if len(given) > 1 else given[0]
    if call.outputs and (op.takes_out or call.is_backward):
        outputs = tuple(map(operand, call.named_outputs()))
        arguments["out"] = outputs if job.expectation.is_tuple or len(outputs) > 1 else outputs[0]
    return arguments


def _through_autograd(
    op: Op, job: Job, operand: Callable[[str], Any], framework: Framework
) -> Callable[[], Any]:
    arguments = arguments_of(op, job, operand)
    incoming = _listed(arguments.pop(INCOMING))
    leaves = [arguments[name] for name in differentiated(op, job.call.inputs)]
    with internal_step(f"have {op.framework} follow the inputs"):
        for leaf in leaves:
            framework.watch(leaf)
    return lambda: framework.gradients(_listed(op.function(**arguments)), incoming, leaves)


def _listed(arrays: Any) -> Sequence[Any]:
    return arrays if isinstance(arrays, tuple | list) else [arrays]
