"""Turning a forward case into one for the op's backward pass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelvet.generate.operands import OperandBuilder
from kernelvet.model.case import INCOMING, RESULT, Call, Operand, numbered
from kernelvet.model.dtypes import is_inexact
from kernelvet.model.job import Expectation
from kernelvet.model.op import AUTOGRAD, Op, has_parameter
from kernelvet.oracle.gradient import differentiated

_INCOMING_VALUES = (-3, 3)


def goes_backward(builder: OperandBuilder, inputs: Mapping[str, Any], forward: Expectation) -> bool:
    if builder.op.backward is None or forward.refusal or not differentiated(builder.op, inputs):
        return False
    group = builder.choices.group(
        "direction", lambda bias: {"backward": bias.random.random() < 0.5}
    )
    return bool(group["backward"]) and any(map(is_inexact, forward.dtypes))


def backward_call(
    builder: OperandBuilder,
    specs: Mapping[str, Any],
    inputs: Mapping[str, Any],
    forward: Expectation,
) -> Call:
    """The incoming gradient keeps the promise of `out`, and each gradient that of its input."""
    op = builder.op
    operands: dict[str, list[Operand]] = {INCOMING: [], RESULT: []}
    names = differentiated(op, inputs)
    for position, result in enumerate(forward.results):
        spec = op.out[position % len(op.out)]
        dtype = forward.dtypes[position]
        if op.backward == AUTOGRAD or spec.dtypes:  # the reference's dtype may be wider
            dtype = inputs[names[0]].dtype
        values: dict[str, Any] = {INCOMING: _INCOMING_VALUES}
        if _takes(op, RESULT):
            values[RESULT] = result if forward.values else (0, 0)  # a partial run has no values
        for stem in values:
            name = numbered(stem, position, len(forward.results))
            own = replace(spec, dtypes=(dtype,), values=values[stem])
            operands[stem].append(builder.input(name, own, builder.axes_like(result.shape)))
    gradients = tuple(
        builder.output(
            f"gradient of {n}", specs[n], inputs[n].dtype, builder.slots[inputs[n].buffer].axes
        )
        for n in (names if _takes(op, "out") else ())
    )
    return Call(inputs, gradients, 0, tuple(operands[INCOMING]), tuple(operands[RESULT]))


def _takes(op: Op, parameter: str) -> bool:
    return callable(op.backward) and has_parameter(op.backward, parameter)
