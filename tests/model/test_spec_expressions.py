import pytest

import kernelvet as kv
from kernelvet.generate.generator import CallGenerator


def test_extents_follow_their_expressions():
    inputs = {"x": kv.tensors("h d"), "y": kv.tensors("g*h 2*d+1")}
    op = kv.op(reference=lambda x, y: x, inputs=inputs, dims={"g": (1, 8)})(lambda x, y, out: None)
    generator = CallGenerator(op, seed=0)
    for drawn in filter(None, (generator.draw(1000) for _ in range(30))):
        (h, d), shape = (view.layout.shape for view in drawn.job.call.inputs.values())
        assert shape == (drawn.extents["g"] * h, 2 * d + 1)


@pytest.mark.parametrize("shape", ["2 * d", "d/2", "d-1", "2*"])
def test_other_expressions_are_refused(shape):
    with pytest.raises(ValueError, match="sums and products"):
        kv.tensors(shape)
