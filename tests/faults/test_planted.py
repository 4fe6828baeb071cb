import pytest

import kernelvet as kv
from kernelvet.search.budget import DEFAULT_CASES, LEAST_CASES
from tests.faults.planted import ROWS, catalogue

CATALOGUE = catalogue()


def marks(fault):
    # Each step of shrinking these takes most of a second.
    is_slow = 2**16 < fault.smallest < 2**31 or "hang" in fault.kinds
    is_long = fault.row == "32-bit offset"  # the search goes on within 32 bits
    is_long |= bool(fault.op.arch)  # it starts a process of that architecture
    chosen = {"gpu": fault.place == "cuda", "slow": is_slow, "long": is_long}
    return [getattr(pytest.mark, name) for name, applies in chosen.items() if applies]


FAULTS = [pytest.param(f, id=n, marks=marks(f)) for n, f in CATALOGUE.items()]
TWINS = [
    pytest.param(
        twin,
        place,
        id=twin.__name__,
        marks=[pytest.mark.gpu] * (place == "cuda") + [pytest.mark.long] * bool(twin.arch),
    )
    for twin, place in dict.fromkeys((f.twin, f.place) for f in CATALOGUE.values() if f.twin)
]


def shrunk_size(fault, seed, worker, folder, **budget):
    result = kv.check(fault.op, place=fault.place, seed=seed, out=folder, worker=worker, **budget)
    assert result.finding is not None, f"missed with seed {seed}"
    assert result.finding.kind in fault.kinds, result.finding
    assert result.case.size >= fault.smallest, "the stated smallest size is too large"
    return result.case.size


def test_every_row_has_a_fault_with_a_twin():
    assert {fault.row for fault in CATALOGUE.values() if fault.twin} >= set(ROWS)


@pytest.mark.parametrize("fault", FAULTS)
def test_is_found_and_shrunk(fault, worker, tmp_path):
    size = shrunk_size(fault, 0, worker, tmp_path, cases=DEFAULT_CASES)
    assert size <= max(2 * fault.smallest, 1)


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_is_found_with_ten_seeds_and_shrunk_with_nine(fault, worker, tmp_path):
    sizes = [shrunk_size(fault, seed, worker, tmp_path) for seed in range(1, 11)]
    assert sum(size <= max(2 * fault.smallest, 1) for size in sizes) >= 9, sizes


@pytest.mark.parametrize(
    "cases", [LEAST_CASES // 2, pytest.param(DEFAULT_CASES, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(("twin", "where"), TWINS)
def test_its_twin_passes(twin, where, cases, worker, tmp_path):
    result = kv.check(twin, place=where, cases=cases, seed=0, out=tmp_path, worker=worker)
    assert result.finding is None


UNSEEN_ON_A_GPU = {"race", "out-of-bounds-read", "uninitialised-read", "barrier-divergence"}


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, fault in CATALOGUE.items()
        if UNSEEN_ON_A_GPU & set(fault.kinds) and fault.smallest < 2**14
        if not fault.op.arch  # on a GPU, a fault with an mbarrier may never end
    ],
)
def test_a_search_on_a_gpu_finds_what_only_the_emulator_sees(name, check):
    fault = CATALOGUE[name]
    assert check(fault.op, place="cuda").finding.kind in fault.kinds
