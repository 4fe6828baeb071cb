import pytest

import kernelvet as kv
from kernelvet.isolation.targets import target_of
from kernelvet.reports.summary import describe_result
from tests.inference import example_ops as ops


def name_of(op):
    return target_of(op).name


@pytest.mark.parametrize("op", ops.RIGHT, ids=name_of)
def test_a_right_op_passes(op, check):
    result = check(op, cases=25)
    assert not result.failures, describe_result(result)
    assert "Inferred from the example" in describe_result(result)
    assert ("There is no reference" in describe_result(result)) == (op in (ops.alone, ops.by_seed))


@pytest.mark.parametrize("op", ops.FAULTY, ids=name_of)
def test_a_fault_is_found(op, check):
    kind = "wrong-gradient" if op is ops.lost_gradient else "wrong-value"
    failure = check(op, cases=60).failures[0]
    assert failure.finding.kind == kind
    assert any(note.startswith("This is at another") for note in failure.notes) == (
        op is ops.lost_tail
    )


def test_the_examples_own_shape_may_not_be_refused(check):
    with pytest.raises(kv.CannotCheck, match="the example's own shape: each was rejected"):
        check(ops.refuses_its_example, cases=80)
