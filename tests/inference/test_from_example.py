from pathlib import Path

import pytest

import kernelvet as kv
from kernelvet.isolation.protocol import CHILD_VARIABLE
from kernelvet.isolation.targets import target_of
from kernelvet.model.target import Target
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


@pytest.mark.parametrize(
    "op", [*ops.FAULTY, pytest.param(ops.lost_gradient, marks=pytest.mark.slow)], ids=name_of
)
def test_a_fault_is_found(op, check):
    kinds = {ops.lost_gradient: "wrong-gradient", ops.unwritten: "unwritten-output"}
    failure = check(op, cases=60).failures[0]
    assert failure.finding.kind == kinds.get(op, "wrong-value")
    assert any(note.startswith("This is at another") for note in failure.notes) == (
        op is ops.lost_tail
    )


@pytest.mark.long
def test_the_examples_own_shape_is_tried_in_a_layout_that_the_op_takes(check):
    notes = check(ops.wrong_on_a_strided_element, cases=60).failures[0].notes
    assert "This is at another shape: a like call at the example's own shape passes." in notes


def test_the_examples_own_shape_may_not_be_refused(check):
    with pytest.raises(kv.CannotCheck, match="the example's own shape: each was rejected"):
        check(ops.refuses_its_example, cases=80)


@pytest.mark.parametrize("name", ["unmasked", pytest.param("zeros", marks=pytest.mark.long)])
def test_a_triton_kernel_refuses_by_not_compiling(name, check):
    pytest.importorskip("triton")
    result = check(Target(name, Path(__file__).with_name("triton_ops.py")), cases=5)
    assert not result.failures
    assert "must be a power of" in describe_result(result)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "kind"),
    [("mistyped", "exception"), ("with_one_mask", None), ("with_two_masks", "wrong-gradient")],
)
def test_triton_ops(name, kind, check):
    pytest.importorskip("triton")
    finding = check(Target(name, Path(__file__).with_name("triton_ops.py")), cases=30).finding
    assert (finding and finding.kind) == kind


@pytest.mark.long
@pytest.mark.parametrize("op", ops.RIGHT_IN_ANOTHER_WAY, ids=name_of)
def test_what_the_reference_leaves_open_is_no_fault(op, check):
    result = check(op, cases=60)
    assert not result.failures, describe_result(result)


@pytest.mark.long
@pytest.mark.parametrize("op", ops.FAULTY_ELSEWHERE, ids=name_of)
def test_a_fault_beside_the_example_is_found(op, check):
    kind = "exception" if op in (ops.short_gradient, ops.unsaved) else "wrong-value"
    assert check(op, cases=60).finding.kind == kind


@pytest.mark.slow
def test_tf32_is_allowed_where_the_kernel_has_it(check):
    pytest.importorskip("triton")
    assert not check(Target("dot", Path(__file__).with_name("triton_ops.py")), cases=20).failures


def test_a_cupy_function_is_checked(check):
    result = check(Target("op", Path(__file__).with_name("cupy_ops.py")), place="emulator")
    assert result.failures[0].cures == ("x is contiguous",)


CRASHING = """
import ctypes, os, numpy, torch, kernelvet as kv

def reference(x):
    return 2 * x if {lives} else ctypes.string_at(0)

op = kv.from_example(lambda x: {result}, ({array}.ones(3),), reference=reference)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("array", "lives", "result", "told"),
    [
        ("torch", "len(x) == 3", "2 * x", "its call on x=(6,)"),
        ("numpy", "len(x) == 3", "2 * x", ""),
        ("torch", f"not os.getenv({CHILD_VARIABLE!r})", "3 * x", "its call on x="),
    ],
    ids=["PyTorch's", "numpy's", "only in the worker"],
)
def test_a_crash_of_the_reference_is_no_finding(array, lives, result, told, project):
    project.write("op.py", CRASHING.format(array=array, lives=lives, result=result))
    ran = project.kernelvet("check", "op.py", "--seed=0")
    assert ran.returncode == 2
    assert "could not check: the process that runs the reference died of SIGSEGV" in ran.stderr
    assert told in ran.stderr
