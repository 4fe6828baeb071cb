"""Faults in host code alone, each beside its right twin."""

import pytest

import kernelvet as kv
from tests.cudart import launchers
from tests.cudart.launchers import FAULTS

ON_A_GPU = [name for name, (_, _, is_safe) in FAULTS.items() if is_safe]


def assert_found_and_shrunk(name, place, seed, check):
    kind, smallest, _ = FAULTS[name]
    op = getattr(launchers, name)
    result = check(op, place=place, cases=300, seed=seed)
    assert result.finding is not None, f"missed with seed {seed}"
    assert (result.finding.kind, result.case.size) == (kind, smallest), result.finding


@pytest.mark.parametrize("name", FAULTS)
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


@pytest.mark.parametrize("name", [*FAULTS, "keeps_a_workspace"])
def test_its_twin_passes(name, place, check):
    twin = getattr(launchers, f"{name}_twin")
    assert check(twin, place=place, cases=20).finding is None


def test_a_launch_is_validated_on_a_case_too_large_to_run(check):
    op = launchers.grid_y_too_tall
    finding = check(op, place="emulator", cases=300).finding
    assert "grid y is 65536" in finding.message
