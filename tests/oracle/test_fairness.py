"""Declarations under which a right op could be blamed, or a wrong one pass."""

import pytest

import kernelvet as kv
from tests.oracle import fairness_ops as ops


@pytest.fixture
def check(worker, tmp_path):
    return lambda op, **options: kv.check(
        op, cases=150, seed=1, out=tmp_path, worker=worker, **options
    )


@pytest.mark.parametrize(
    "name",
    ["dense_in_place", "aligned_overlap", "adds_in_place", "widens", "compared_by_assertion"],
)
def test_a_right_op_passes(check, name):
    assert check(getattr(ops, name)).finding is None


@pytest.mark.parametrize(
    "name", ["returns_bools", "narrows_bits", "narrows_close", "returns_doubles"]
)
def test_a_returned_dtype_cannot_excuse_lost_information(check, name):
    assert check(getattr(ops, name)).finding.kind == "wrong-value"


def test_empty_cases_alone_are_no_pass(check):
    with pytest.raises(kv.CannotCheck, match=r"no valid case ran .*too large"):
        check(ops.too_large_unless_empty, place="emulator")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("compared_without_an_answer", "compar"), ("declines_each_gradient", "no gradient")],
)
def test_a_check_that_could_not_fail_is_no_pass(check, name, cause):
    with pytest.raises(kv.CannotCheck, match=cause):
        check(getattr(ops, name))


def test_a_tiny_case_is_never_too_large(check):
    assert "MemoryError" in check(ops.allocates_by_a_negative_stride).finding.message


def test_fuzzing_is_no_pass_where_every_case_is_right_without_a_launch(project):
    project.write(
        "idle.py",
        """
        import kernelvet as kv
        declare = kv.op(reference=lambda x: x, inputs={"x": kv.tensors("n")}, in_place="x")
        idle = declare(lambda x: None)
        """,
    )
    ran = project.kernelvet("fuzz", "idle.py", "--place", "emulator", "--time", "0.5s")
    assert (ran.returncode, "no kernel was launched" in ran.stdout) == (2, True)


def test_a_finding_outlives_a_simpler_case_that_does_not_compile(check):
    assert check(ops.broken_when_dense, place="emulator").finding.kind == "unwritten-output"


def test_a_short_fuzz_run_that_launched_nothing_is_no_pass(project):
    project.with_twice().edit("test_twice.py", "if x.size:", "if __import__('time').sleep(0.1):")
    ran = project.kernelvet("fuzz", "test_twice.py", "--place", "emulator", "--time", "0.5s")
    assert (ran.returncode, "no kernel was launched" in ran.stdout) == (2, True)
