from dataclasses import replace

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.backends.host import HostBackend
from kernelvet.frameworks.numpy_arrays import ADAPTER
from kernelvet.harness.attempt import Attempt
from kernelvet.model.case import Call, Operand
from kernelvet.model.job import Job
from kernelvet.model.place import CPU
from kernelvet.oracle.expectation import expect as expectation_of
from tests.frameworks import numpy_ops


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("double", None),
        ("double_by_way_of_its_input", "input-modified"),
        ("double_ignoring_the_sign_of_its_stride", "wrong-value"),
        ("double_to_whole_numbers", "wrong-value"),
        ("double_past_the_end", "out-of-bounds-write"),
        ("reverse", None),
        ("reverse_one_by_one", "wrong-value"),
        ("move", None),
        ("move_one_by_one", "wrong-value"),
        ("add_squares", None),
        ("overwrite_with_squares", "wrong-value"),
    ],
)
def test_verdict(name, kind, expect):
    expect(getattr(numpy_ops, name), kind)


def test_an_overlap_shrinks_to_two_elements_in_one_buffer(expect):
    case = expect(numpy_ops.move_one_by_one, "wrong-value").case
    assert case.size == 2
    assert len(case.calls[0].buffers) == 1


def test_a_result_that_is_no_array_is_not_a_finding(expect):
    with pytest.raises(kv.CannotCheck, match="could not read the op's result"):
        expect(numpy_ops.double_into_ragged_lists, None)


def start_on_the_host(op):
    inputs = {"x": Operand(0, np.dtype("float32"), kv.Layout((1,), (1,)), np.ones(1, "float32"))}
    job = Job(Call(inputs, (), 0xFF), expectation_of(op, inputs))
    Attempt.laid_out(op, job, HostBackend(CPU)).call()


@pytest.mark.parametrize("step", ["over", "view", "running"])
def test_an_error_in_the_adapter_is_not_blamed_on_the_op(step, monkeypatch):
    monkeypatch.setattr(ADAPTER, step, lambda *_: 1 / 0)
    with pytest.raises(kv.CannotCheck, match=r"kernelvet could not .* ZeroDivisionError"):
        start_on_the_host(numpy_ops.double)


def test_cupy_is_never_handed_host_memory():
    with pytest.raises(kv.CannotCheck, match="cupy has no arrays on cpu"):
        start_on_the_host(replace(numpy_ops.double, framework="cupy"))
