import pytest

from tests.partial_runs.running import PAST_32_BITS, passes_past_32_bits, run_in_part

pytest.importorskip("torch")
pytest.importorskip("triton")

from tests.partial_runs import triton_ops


@pytest.mark.parametrize("name", ["narrow", "narrow_in_a_custom_op"])
def test_an_offset_that_is_not_widened_overflows(name, worker):
    failure, _ = run_in_part(getattr(triton_ops, name), worker)
    assert failure.finding.kind == "index-overflow"
    assert failure.case.size == 2**31 + 128


def test_a_widened_offset_passes(worker):
    assert passes_past_32_bits(triton_ops.wide, worker)


def test_pytorch_does_not_compute_with_a_huge_tensor(worker):
    failure, tally = run_in_part(triton_ops.after_pytorchs_own_work, worker)
    assert failure is None
    assert set(tally.untried()) >= set(PAST_32_BITS)
