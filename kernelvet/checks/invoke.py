"""Calling the code under test: forwards or backwards, on tensors or on a library's own arrays."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from kernelvet import triton
from kernelvet.checks.expectation import own_copy
from kernelvet.checks.gradient import differentiated, forward_inputs
from kernelvet.checks.stage import Stage, output_poison
from kernelvet.frameworks.base import Checkable, our_own
from kernelvet.model.case import INCOMING, RESULT, View
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Job
from kernelvet.model.op import AUTOGRAD, Op


def prepare(op: Op, job: Job, stage: Stage) -> Callable[[], Any]:
    """The call, ready to make. An error in getting this far is ours, and never the op's."""
    framework, backend = stage.framework, stage.backend
    if framework is None:
        return bind(op, job, stage.operand)

    if not framework.runs_on(backend.place):  # CuPy would take host memory for the GPU's
        raise CannotCheck(f"{op.framework} has no arrays on {backend.place}")

    def operand(name: str) -> Any:
        with our_own(f"give {op.framework} the {stage.tensors[name].dtype} tensor {name}"):
            return stage.operand(name)

    if op.backward == AUTOGRAD and job.case.is_backward:
        call = _through_autograd(op, job, operand, framework)
    else:
        call = bind(op, job, operand)

    def call_in_library() -> Any:
        with ExitStack() as stack:
            with our_own(f"set {op.framework} up"):
                poison = output_poison(job.case)
                stack.enter_context(framework.running(backend.place, backend.stream, poison))
                stack.enter_context(triton.supporting(op, job, stage))
            return call()

    return call_in_library


def bind(op: Op, job: Job, operand: Callable[[str], Any]) -> partial[Any]:
    """The op's function, or in a gradient case its backward function, with its arguments."""
    arguments = arguments_of(op, job, operand)
    if not job.case.is_backward:
        return partial(op.function, **arguments)
    assert callable(op.backward)
    parameters = inspect.signature(op.backward).parameters.values()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
        arguments = {p.name: arguments[p.name] for p in parameters if p.name in arguments}
    return partial(op.backward, **arguments)


def arguments_of(op: Op, job: Job, operand: Callable[[str], Any]) -> dict[str, Any]:
    """By parameter name. `operand` turns a tensor's name into what the op is handed for it."""
    case = job.case
    named = {
        name: operand(name) if isinstance(value, View) else own_copy(value)
        for name, value in case.inputs.items()
    }
    arguments = named
    if case.is_backward:
        gathered = {stem: _gather(named, stem) for stem in (INCOMING, RESULT)}
        arguments = forward_inputs(named) | {n: v for n, v in gathered.items() if v is not None}
    if case.outputs and (op.takes_out or case.is_backward):
        outputs = tuple(map(operand, case.named_outputs()))
        arguments["out"] = outputs if job.expectation.is_tuple or len(outputs) > 1 else outputs[0]
    return arguments


def _gather(named: Mapping[str, Any], stem: str) -> Any:
    if stem in named:
        return named[stem]
    return tuple(value for name, value in named.items() if name.startswith(f"{stem}[")) or None


def _through_autograd(
    op: Op, job: Job, operand: Callable[[str], Any], framework: Checkable
) -> Callable[[], Any]:
    arguments = arguments_of(op, job, operand)
    incoming = _listed(arguments.pop(INCOMING))
    leaves = [arguments[name] for name in differentiated(op, job.case.inputs)]
    with our_own(f"have {op.framework} follow the inputs"):
        for leaf in leaves:
            framework.watch(leaf)
    return lambda: framework.gradients(_listed(op.function(**arguments)), incoming, leaves)


def _listed(arrays: Any) -> Sequence[Any]:
    return arrays if isinstance(arrays, tuple | list) else [arrays]
