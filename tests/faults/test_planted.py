import pytest

import kernelvet as kv
from kernelvet.search.budget import DEFAULT_CASES
from tests.faults.planted import catalogue

FAULTS = [
    pytest.param(fault, id=name, marks=[pytest.mark.gpu] * (fault.place == "cuda"))
    for name, fault in catalogue().items()
]


def shrunk_size(fault, seed, worker, folder, **budget):
    result = kv.check(fault.op, place=fault.place, seed=seed, out=folder, worker=worker, **budget)
    assert result.finding is not None, f"missed with seed {seed}"
    assert result.finding.kind in fault.kinds, result.finding
    assert result.case.size >= fault.smallest, "the stated smallest size is too large"
    return result.case.size


@pytest.mark.parametrize("fault", FAULTS)
def test_is_found_and_shrunk(fault, worker, tmp_path):
    # The default count of cases without the default time limit, so a busy machine misses nothing.
    assert shrunk_size(fault, 0, worker, tmp_path, cases=DEFAULT_CASES) <= max(2 * fault.smallest, 1)


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_is_found_with_ten_seeds_and_shrunk_with_nine(fault, worker, tmp_path):
    sizes = [shrunk_size(fault, seed, worker, tmp_path) for seed in range(1, 11)]
    assert sum(size <= max(2 * fault.smallest, 1) for size in sizes) >= 9, sizes
