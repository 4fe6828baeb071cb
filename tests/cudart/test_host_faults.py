"""Faults in host code alone, each beside its right twin."""

import numpy as np
import pytest

import kernelvet as kv
from tests.cudart import launchers
from tests.cudart.launchers import FAULTS

ON_A_GPU = [name for name, (_, _, is_safe) in FAULTS.items() if is_safe]
# These show in the result, or end the process. The others are raised by the call.
NEED_A_CHECK = (
    "grid_rounds_down",
    "scratch_not_cleared",
    "reads_a_copy_too_soon",
    "exits_on_a_refusal",
    "divides_by_zero",
)


def doubled(name, size, is_right):
    x, out = np.arange(size + 1, dtype=np.float32)[1:], np.zeros(size, np.float32)
    launchers.LIBRARY.function(name)(x, out, size, is_right)
    return np.array_equal(out, 2 * x)


def assert_found_and_shrunk(name, place, seed, check):
    kind, smallest, _ = FAULTS[name]
    op = getattr(launchers, name)
    result = check(op, place=place, cases=300, seed=seed)
    assert result.finding is not None, f"missed with seed {seed}"
    assert (result.finding.kind, result.case.size) == (kind, smallest), result.finding


@pytest.mark.parametrize("name", [name for name in FAULTS if name not in NEED_A_CHECK])
def test_a_call_raises_it(name):
    kind, smallest, _ = FAULTS[name]
    with pytest.raises(kv.KernelFault, match=f"^{kind}"):
        doubled(name, smallest, is_right=False)


@pytest.mark.parametrize("name", FAULTS)
def test_its_twin_is_right(name):
    assert all(doubled(name, size, is_right=True) for size in (FAULTS[name][1], 300))


@pytest.mark.parametrize("name", NEED_A_CHECK)
def test_is_found_and_shrunk(name, check):
    assert_found_and_shrunk(name, "emulator", 0, check)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_is_found_and_shrunk_with_ten_seeds(name, check):
    for seed in range(1, 11):
        assert_found_and_shrunk(name, "emulator", seed, check)


def test_an_op_that_never_reaches_its_library_cannot_pass(check):
    @kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")}, framework="numpy")
    def falls_back(x):
        return launchers.LIBRARY.function("empty_grid")() if x.ndim > 1 else 2 * x

    with pytest.raises(kv.CannotCheck, match="no kernel was launched"):
        check(falls_back, place="emulator", cases=10)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_A_GPU)
def test_a_gpu_gives_the_same_verdict(name, check):
    assert_found_and_shrunk(name, "cuda", 0, check)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_its_twin_passes(name, place, check):
    assert check(getattr(launchers, f"{name}_twin"), place=place, cases=200).finding is None


def test_allocations_and_variables_last_between_cases(place, check):
    assert check(launchers.keeps_a_workspace, place=place, cases=50).finding is None


@pytest.mark.slow
def test_a_launch_is_validated_on_a_case_too_large_to_run(check):
    op = launchers.grid_y_too_tall
    finding = check(op, place="emulator", cases=300).finding
    assert "grid y is 65536" in finding.message
