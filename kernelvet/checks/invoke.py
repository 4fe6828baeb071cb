"""Calling the code under test: forwards or backwards, on tensors or on a library's own arrays."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from kernelvet.checks.expectation import own_copy
from kernelvet.checks.gradient import differentiated, forward_inputs
from kernelvet.checks.stage import Stage
from kernelvet.model.case import INCOMING, RESULT, View
from kernelvet.model.job import Job
from kernelvet.model.op import AUTOGRAD, Op


def prepare(op: Op, job: Job, stage: Stage) -> Callable[[], Any]:
    """The call, ready to make. An error in getting this far is ours, and never the op's."""
    case = job.case
    arguments = {
        name: stage.operand(name) if isinstance(value, View) else own_copy(value)
        for name, value in case.inputs.items()
    }
    forward = forward_inputs(arguments)
    if case.outputs and not (op.in_place and not op.takes_out):
        outputs = tuple(map(stage.operand, case.named_outputs()))
        arguments["out"] = outputs if job.expectation.is_tuple or len(outputs) > 1 else outputs[0]
    if not case.is_backward:
        return lambda: op.function(**arguments)
    incoming = _gather(arguments, INCOMING)
    if op.backward == AUTOGRAD:
        framework, names = stage.framework, differentiated(op, case.inputs)
        assert framework is not None
        listed = incoming if isinstance(incoming, tuple) else (incoming,)
        return lambda: framework.gradients(op.function, forward, names, listed)
    backward = op.backward
    assert callable(backward)
    offered = {**arguments, INCOMING: incoming, RESULT: _gather(arguments, RESULT)}
    wanted = {
        name: offered[name] for name in inspect.signature(backward).parameters if name in offered
    }
    return lambda: backward(**wanted)


def _gather(arguments: Mapping[str, Any], stem: str) -> Any:
    if stem in arguments:
        return arguments[stem]
    return tuple(value for name, value in arguments.items() if name.startswith(f"{stem}["))
