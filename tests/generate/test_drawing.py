import itertools

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.generate.traits import LARGE
from tests.generate import declared_ops


def drawn_cases(op, count=140):
    generator = CallGenerator(op, seed=0)
    return [drawn.job.call for drawn in itertools.islice(Plan(generator), count)]


def test_a_function_may_bring_names_of_its_own_and_they_share_the_budget():
    indices = [case.inputs["index"].layout for case in drawn_cases(declared_ops.gather)]
    assert {len(layout.shape) for layout in indices} >= {1, 2, 3}
    assert 1000 < max(layout.size for layout in indices) <= LARGE


def test_a_set_of_extents_gives_each_and_no_other():
    widths = {case.inputs["table"].layout.shape[1] for case in drawn_cases(declared_ops.gather)}
    assert widths == {3, 64, 96}


def test_a_list_of_extents_is_refused_with_the_fix():
    with pytest.raises(ValueError, match="give a set"):
        kv.op(reference=lambda: 0, inputs={}, dims={"n": [1, 2, 3]})(lambda out: None)


def test_a_function_that_asks_for_an_unknown_dim_is_named():
    inputs = {"x": kv.tensors("n"), "k": lambda dims: dims["m"]}
    op = kv.op(reference=lambda x, k: x, inputs=inputs)(lambda x, k, out: None)
    with pytest.raises(kv.CannotCheck, match=r"input 'k' raised KeyError: 'm'\. The dims are n"):
        drawn_cases(op)


def test_several_inputs_can_be_updated_in_place(worker, tmp_path, place):
    options = {"place": place, "cases": 40, "seed": 0, "out": tmp_path, "worker": worker}
    assert kv.check(declared_ops.momentum_step, **options).finding is None
    assert kv.check(declared_ops.forgetful_step, **options).finding.message.startswith("out[0][0]")


def test_each_output_may_be_its_own_input():
    cases = drawn_cases(declared_ops.butterfly)
    assert {(0, 1), (2, 3)} <= {tuple(out.buffer for out in case.outputs) for case in cases}


def through_a_square_table(x):
    return np.empty((len(x), len(x)))[:1, :1].size * x  # memory that is never touched


@pytest.mark.parametrize("raises", [(), (Exception,)])
def test_a_shape_on_which_the_reference_needs_gigabytes_is_left_out(raises, check):
    inputs = {"x": kv.tensors("n", layouts="contiguous")}
    declare = kv.op(
        reference=through_a_square_table, inputs=inputs, framework="numpy", raises=raises
    )
    result = check(declare(lambda x: x.copy()), cases=100)
    assert result.finding is None
    assert any("reference needed too much memory" in note for note in result.tally.notes)


def test_an_extent_that_the_op_asks_for_gets_the_memory():
    inputs, dims = {"x": kv.tensors("n")}, {"n": {1, 12_000}}
    declare = kv.op(reference=through_a_square_table, inputs=inputs, dims=dims, framework="numpy")
    assert 12_000 in {call.size for call in drawn_cases(declare(lambda x: x), 300)}
