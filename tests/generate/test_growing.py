import numpy as np
import pytest
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.partial_plan import PAST_32_BITS, PartialPlan
from kernelvet.strategies import shapes

MATRIX = {"x": kv.tensors("rows cols")}


def calls_past_31_bits(reference, inputs=MATRIX, **options):
    op = kv.op(reference=reference, inputs=inputs, **options)(lambda x, out, **_: None)
    drawn = (
        planned.drawn() for planned in PartialPlan(CallGenerator(op, 0)).of_size(PAST_32_BITS[0])
    )
    return [each.job.call for each in drawn if each]


@pytest.mark.parametrize(
    ("reference", "shape"),
    [
        (lambda x: x.T, lambda rows, cols: (cols, rows)),
        (lambda x: x.ravel(), lambda rows, cols: (rows * cols,)),
        (lambda x: np.pad(x, 1), lambda rows, cols: (rows + 2, cols + 2)),
        (lambda x: x[::16], lambda rows, cols: (-(-rows // 16), cols)),
    ],
)
def test_a_result_has_the_shape_that_the_reference_would_give(reference, shape):
    calls = calls_past_31_bits(reference)
    assert len(calls) == 3  # long in each dim, and in both
    for call in calls:
        assert call.outputs[0].layout.shape == shape(*call.inputs["x"].layout.shape)
        assert 2**31 < call.size < 2**31 * 1.1


def test_a_shape_that_is_not_affine_is_not_guessed():
    assert not calls_past_31_bits(lambda x: x[: len(x).bit_length()], {"x": kv.tensors("n")})


def test_bounds_hold():
    calls = calls_past_31_bits(lambda x: x, dims={"rows": (1, 50_000), "cols": {8, 65_536}})
    assert {call.inputs["x"].layout.shape[1] for call in calls} <= {8, 65_536}
    assert max(call.inputs["x"].layout.shape[0] for call in calls) <= 50_000
    assert max(call.size for call in calls) > 2**31


def test_the_shapes_of_a_strategy_grow():
    inputs = st.fixed_dictionaries({"x": shapes(2, 2).map(kv.tensors)})
    assert max(call.size for call in calls_past_31_bits(lambda x: x, inputs)) > 2**31


@pytest.mark.parametrize(
    "other",
    [
        lambda dims: kv.tensors(values=np.arange(dims["n"])),
        kv.tensors("n", "int32", values=(1, 9)),
        kv.tensors("n", "int64", values=(0, 2**40), unique=True),
    ],
)
def test_no_call_has_a_huge_tensor_that_cannot_be_zeros(other):
    assert not calls_past_31_bits(lambda x, other: x, {"x": kv.tensors("n"), "other": other})


def test_a_backward_pass_grows_too():
    calls = calls_past_31_bits(lambda x: x, backward=lambda grad_out, forward_out, out: None)
    assert max(call.grad_outputs[0].layout.size for call in calls if call.is_backward) > 2**31
