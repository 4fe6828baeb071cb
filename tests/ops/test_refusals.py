"""Each op refuses what its reference refuses, in the same words, and before any launch."""

from random import Random

import numpy as np
import pytest

from kernelvet import ops
from kernelvet.library.workspaces import CallWorkspace
from kernelvet.strategies import engine
from tests.ops.drawn_arrays import refusal, with_arrays

REFUSING = [name for name in ops.__all__ if getattr(getattr(ops, name), "raises", ())]


@pytest.mark.parametrize("name", REFUSING)
def test_op_and_reference_refuse_alike(name, monkeypatch):
    op, messages = getattr(ops, name), []
    # With no output to write to, nothing can have been launched.
    monkeypatch.setattr(CallWorkspace, "allocate", lambda *_: pytest.fail("it went ahead"))

    random = Random(0)
    for _ in range(150):
        arguments, _ = engine.example(lambda draw: with_arrays(draw(op.inputs)), random)
        messages.append(refusal(op.reference, arguments))
        if messages[-1]:
            assert refusal(op, arguments) == messages[-1]
    assert 0 < sum(map(bool, messages)) < len(messages) / 3


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (ops.nearest_interp_grad, ((1, 1, 1), 2)),
        (ops.sequence_expand_grad, ((1, 1, 2), [0])),
        (ops.row_conv, (np.zeros((1, 2), np.int32),)),
    ],
)
def test_an_op_that_sums_takes_only_floats(op, arguments):
    with pytest.raises(TypeError, match="is int32"):
        op(np.zeros((1, 1, 2), np.int32), *arguments)
