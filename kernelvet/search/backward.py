"""Turning a forward case into one for the op's backward pass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelvet.checks.gradient import differentiated
from kernelvet.model.case import INCOMING, RESULT, View, numbered
from kernelvet.model.dtypes import is_inexact
from kernelvet.model.job import Expectation
from kernelvet.model.op import AUTOGRAD, Op, has_parameter
from kernelvet.search.draft import Draft

_INCOMING_VALUES = (-3, 3)


def goes_backward(draft: Draft, inputs: Mapping[str, Any], forward: Expectation) -> bool:
    if draft.op.backward is None or forward.refusal or not differentiated(draft.op, inputs):
        return False
    group = draft.choices.group("direction", lambda aim: {"backward": aim.random.random() < 0.5})
    return bool(group["backward"]) and any(map(is_inexact, forward.dtypes))


def backward_operands(
    draft: Draft, specs: Mapping[str, Any], inputs: Mapping[str, Any], forward: Expectation
) -> tuple[Mapping[str, Any], tuple[View, ...]]:
    """The incoming gradient keeps the promise of `out`, and each gradient that of its input."""
    op, operands = draft.op, dict(inputs)
    names = differentiated(op, inputs)
    for position, result in enumerate(forward.results):
        spec = op.out[position % len(op.out)]
        dtype = forward.dtypes[position]
        if op.backward == AUTOGRAD or spec.dtypes:  # the reference's dtype may be wider
            dtype = inputs[names[0]].dtype
        values: dict[str, Any] = {INCOMING: _INCOMING_VALUES}
        if _takes(op, RESULT):
            values[RESULT] = result
        for stem in values:
            name = numbered(stem, position, len(forward.results))
            own = replace(spec, dtypes=(dtype,), values=values[stem])
            operands[name] = draft.input(name, own, draft.axes_like(result.shape))
    gradients = tuple(
        draft.output(
            f"gradient of {n}", specs[n], inputs[n].dtype, draft.slots[inputs[n].buffer].axes
        )
        for n in (names if _takes(op, "out") else ())
    )
    return operands, gradients


def _takes(op: Op, parameter: str) -> bool:
    return callable(op.backward) and has_parameter(op.backward, parameter)
