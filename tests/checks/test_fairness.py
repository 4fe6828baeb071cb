"""Declarations under which a right op could be blamed, or a wrong one pass."""

import pytest

import kernelvet as kv
from tests.checks import fairness_ops as ops


@pytest.fixture
def check(worker, tmp_path):
    return lambda op, **options: kv.check(
        op, cases=150, seed=1, out=tmp_path, worker=worker, **options
    )


@pytest.mark.parametrize("name", ["dense_in_place", "aligned_overlap", "adds_in_place", "widens"])
def test_a_right_op_passes(check, name):
    assert check(getattr(ops, name)).finding is None


@pytest.mark.parametrize("name", ["returns_bools", "narrows_bits", "narrows_close"])
def test_a_returned_dtype_cannot_excuse_lost_information(check, name):
    assert check(getattr(ops, name)).finding.kind == "wrong-value"


def test_empty_cases_alone_are_no_pass(check):
    with pytest.raises(kv.CannotCheck, match=r"no valid case ran .*too large"):
        check(ops.too_large_unless_empty, place="emulator")


def test_a_finding_outlives_a_simpler_case_that_does_not_compile(check):
    assert check(ops.broken_when_dense, place="emulator").finding.kind == "unwritten-output"


def test_a_short_fuzz_run_that_launched_nothing_is_no_pass(project):
    project.with_twice().edit("test_twice.py", "if x.size:", "if __import__('time').sleep(0.1):")
    ran = project.kernelvet("fuzz", "test_twice.py", "--place", "emulator", "--time", "0.5s")
    assert (ran.returncode, "no kernel was launched" in ran.stdout) == (2, True)
