from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.model.target import Target


def op(name):
    return Target(name, Path(__file__).with_name("raw_kernels.py").resolve())


@pytest.mark.parametrize("name", ["right", "passes_elements_and_pointers"])
def test_a_right_wrapper_passes_with_its_lines_covered(name, check):
    result = check(op(name), place="emulator", cases=20)
    assert result.finding is None
    assert result.tally.lines


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("passes_a_double", "wrong-value", 1),
        ("passes_a_host_array", "exception", 1),
        ("overruns", "out-of-bounds-write", 3),
        ("forgets_to_opt_in", "invalid-launch", 1),
    ],
)
def test_a_fault_is_found_and_shrunk(name, kind, size, check):
    result = check(op(name), place="emulator")
    assert (result.finding.kind, result.case.size) == (kind, size)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("launches_nothing", "no kernel was launched"), ("uses_an_elementwise_kernel", "real GPU")],
)
def test_cupys_own_code_is_not_checked_with_no_gpu(name, reason, check):
    with pytest.raises(kv.CannotCheck, match=reason):
        check(op(name), place="emulator", cases=10)
