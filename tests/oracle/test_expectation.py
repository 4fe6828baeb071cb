import sys

import numpy as np
import pytest

import kernelvet as kv
from kernelvet.model.errors import Skipped
from kernelvet.oracle.expectation import expect
from tests.oracle.one_case import floats, op_and_job, uniform


@pytest.mark.parametrize("compare", ["close", "bits"])
def test_a_reference_may_reuse_its_buffer(compare):
    buffer = np.zeros(1, np.float32)
    jobs = [op_and_job(lambda x: np.add(x, 0, out=buffer), compare, x=floats(n))[1] for n in (1, 2)]
    assert [job.expectation.results[0][0] for job in jobs] == [1, 2]


def test_a_reference_that_exits_cannot_be_checked():
    with pytest.raises(kv.CannotCheck, match="the reference raised SystemExit"):
        op_and_job(lambda x: sys.exit(0), x=floats(1))


def test_a_reference_may_skip():
    with pytest.raises(Skipped, match="no such library"):
        op_and_job(lambda x: pytest.skip("no such library"), x=floats(1))


def test_a_large_case_is_not_run_in_a_half_type_to_learn_its_dtypes():
    half_sizes = []

    def gram(x):
        half_sizes.extend([x.size] * (x.dtype == np.float16))
        return x @ x.T

    expectation = op_and_job(gram, x=uniform((200, 300), "float16"))[1].expectation
    assert (expectation.dtypes, expectation.results[0].shape) == ((np.float16,), (200, 200))
    assert max(half_sizes) <= 64 * 64


def test_a_reference_that_takes_no_corner_of_a_case_gets_all_of_it():
    job = op_and_job(lambda x: x.reshape(100, 100), x=uniform(10_000, "float16"))[1]
    assert job.expectation.dtypes == (np.float16,)


def test_a_float_and_true_may_give_a_large_case_different_dtypes():
    op, job = op_and_job(lambda x, k=True: x > 0 if k is True else x * k, x=uniform(5000))
    dtypes = [expect(op, {**job.call.inputs, "k": k}).dtypes for k in (True, 0.5)]
    assert dtypes == [(np.bool_,), (np.float32,)]
