import numpy as np
import pytest

import kernelvet as kv
from kernelvet.model.dtypes import as_dtype, float_info
from kernelvet.oracle.rounding import rounded_one_way
from tests.oracle.one_case import finding, uniform

HALVES = ["float16", "bfloat16"]


def product(x, y):
    return x * y


def rounded_towards(target, x, y):
    exact = x.astype(float) * y.astype(float)
    nearest = exact.astype(x.dtype)
    target = np.broadcast_to(target(exact), exact.shape)
    overshoots = (nearest.astype(float) - exact) * np.sign(target - exact) < 0
    return np.where(overshoots, np.nextafter(nearest, target.astype(x.dtype)), nearest)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    ("direction", "target"),
    [
        ("towards zero", lambda exact: 0.0),
        ("away from zero", lambda exact: exact * 2),
        ("down", lambda exact: -np.inf),
        ("up", lambda exact: np.inf),
    ],
)
def test_errors_of_one_sign_are_a_finding_unless_rtol_allows_them(dtype, direction, target):
    x, y = uniform(999, dtype), uniform(999, dtype, seed=1)
    got = rounded_towards(target, x, y)
    assert f"Every error is {direction}" in finding(product, got, x=x, y=y).message
    assert finding(product, got, kv.close(rtol=0.01), x=x, y=y) is None


@pytest.mark.parametrize("dtype", HALVES)
def test_a_repeated_value_is_one_piece_of_evidence(dtype):
    x, y = (np.tile(uniform(20, dtype, seed), 500) for seed in (0, 1))
    assert finding(product, rounded_towards(lambda exact: 0.0, x, y), x=x, y=y) is None


@pytest.mark.parametrize("dtype", HALVES)
def test_a_rounded_factor_shifts_every_error_and_is_no_truncation(dtype):
    x = uniform(999, dtype)
    for factor in np.linspace(1, 1.01, 60):
        got = x * x.dtype.type(factor)
        assert finding(lambda x, factor=factor: x * factor, got, x=x) is None


@pytest.mark.parametrize("dtype", HALVES)
def test_a_shift_of_values_that_needed_no_rounding_is_no_truncation(dtype):
    """As when the mean of a constant row rounds, and its layer norm is the bias and a little."""
    bias, info = uniform(999, dtype), float_info(as_dtype(dtype))
    bias = bias[abs(bias) > 16]
    got = (bias.astype(float) - 17 * float(info.eps)).astype(bias.dtype)
    assert rounded_one_way(got, bias, float(info.eps), float(info.tiny)) == ""
