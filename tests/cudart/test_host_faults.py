"""Faults in host code alone, each beside its right twin."""

import pytest

import kernelvet as kv
from tests.cudart import launchers
from tests.cudart.launchers import FAULTS

ON_A_GPU = [name for name, (_, _, is_safe) in FAULTS.items() if is_safe]
KILL_THE_WORKER = ("exits_on_a_refusal", "divides_by_zero")


def assert_found_and_shrunk(name, place, seed, worker, folder):
    kind, smallest, _ = FAULTS[name]
    op = getattr(launchers, name)
    result = kv.check(op, place=place, cases=300, seed=seed, out=folder, worker=worker)
    assert result.finding is not None, f"missed with seed {seed}"
    assert (result.finding.kind, result.case.size) == (kind, smallest), result.finding


@pytest.mark.parametrize("name", FAULTS)
def test_is_found_and_shrunk(name, worker, tmp_path):
    assert_found_and_shrunk(name, "emulator", 0, worker, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_is_found_and_shrunk_with_ten_seeds(name, worker, tmp_path):
    for seed in range(1, 11):
        assert_found_and_shrunk(name, "emulator", seed, worker, tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_A_GPU)
def test_a_gpu_gives_the_same_verdict(name, worker, tmp_path):
    assert_found_and_shrunk(name, "cuda", 0, worker, tmp_path)


@pytest.mark.parametrize("name", [*FAULTS, "keeps_a_workspace"])
def test_its_twin_passes(name, place, worker, tmp_path):
    twin = getattr(launchers, f"{name}_twin")
    assert (
        kv.check(twin, place=place, cases=30, seed=0, out=tmp_path, worker=worker).finding is None
    )


def test_a_launch_is_validated_on_a_case_too_large_to_run(worker, tmp_path):
    op = launchers.grid_y_too_tall
    finding = kv.check(op, place="emulator", cases=300, seed=0, out=tmp_path, worker=worker).finding
    assert "grid y is 65536" in finding.message
