"""row_conv against a banded matrix for each column, whose transpose gives the gradient."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.strategies import ragged_offsets
from tests.ops.drawn_arrays import small_integers
from tests.references.offsets import all_offsets

X = np.array([[1.0], [2.0], [3.0], [4.0]])
WEIGHT = np.array([[1.0], [10.0], [100.0]])


def oracle(grad, x, weight, offsets):
    """The result and both gradients. `bands[k, t, s]` is 1 if tap k takes row s to row t."""
    bands = np.zeros((len(weight), len(x), len(x)), x.dtype)
    for k, (low, high) in itertools.product(range(len(weight)), itertools.pairwise(offsets)):
        bands[k, low:high, low:high] = np.eye(high - low, k=k)
    return (
        np.einsum("kts,kd,sd->td", bands, weight, x),
        np.einsum("kts,kd,td->sd", bands, weight, grad),
        np.einsum("kts,td,sd->kd", bands, grad, x),
    )


def check(shape, taps, offsets=None):
    grad, x = small_integers(shape, seed=1), small_integers(shape, seed=2)
    weight, flat = small_integers((taps, shape[-1]), seed=3), (np.prod(shape[:-1]), shape[-1])
    bounds = offsets or [batch * shape[1] for batch in range(shape[0] + 1)]
    out, dx, dweight = oracle(grad.reshape(flat), x.reshape(flat), weight, bounds)
    found = (
        references.row_conv(x, weight, offsets),
        *references.row_conv_grad(grad, x, weight, offsets),
    )
    for ours, expected in zip(found, (out.reshape(shape), dx.reshape(shape), dweight), strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


def test_row_conv_exhaustive():
    for rows, sequences, taps in itertools.product(range(5), (1, 2, 3), range(6)):
        check((sequences, rows, 2), taps)
        for offsets in all_offsets(rows, sequences):
            check((rows, 2), taps, offsets)


@given(st.integers(0, 3), st.integers(0, 20), st.integers(0, 4), st.integers(0, 24), st.data())
def test_row_conv_hypothesis(batch, rows, columns, taps, data):
    check((batch, rows, columns), taps)
    check((rows, columns), taps, data.draw(ragged_offsets(rows)))


def test_a_term_that_is_left_out_is_not_a_product_with_zero():
    weight = np.array([[1.0], [np.inf]])
    assert references.row_conv(X[None], weight)[0, -1] == 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X, WEIGHT), ValueError, r"x has shape \(4, 1\)"),
        ((X[None], np.ones((3, 2))), ValueError, r"weight has shape \(3, 2\)"),
        ((X, WEIGHT, [1, 4]), ValueError, "offsets starts at 1"),
        ((X, WEIGHT, [0, 3, 2, 4]), ValueError, "offsets falls from 3 to 2"),
        ((X, WEIGHT, [0, 3]), ValueError, "offsets ends at 3, but there are 4 rows"),
        ((X, WEIGHT, []), ValueError, r"offsets is \[\]"),
        ((X, WEIGHT, [0, 1.5, 4]), TypeError, "not float64"),
        ((X[None], WEIGHT.astype("float32")), TypeError, "'weight': 'float32'"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        references.row_conv(*arguments)
