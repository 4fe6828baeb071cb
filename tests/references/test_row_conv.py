import numpy as np
import pytest

from kernelvet import references

X = np.array([[1.0], [2.0], [3.0], [4.0]])
WEIGHT = np.array([[1.0], [10.0], [100.0]])


def test_terms_past_the_end_are_left_out():
    assert references.row_conv(X[None], WEIGHT).ravel().tolist() == [321, 432, 43, 4]


def test_sequences_do_not_see_each_other():
    assert references.row_conv(X, WEIGHT, [0, 1, 1, 4]).ravel().tolist() == [1, 432, 43, 4]


def test_a_term_that_is_left_out_is_not_a_product_with_zero():
    weight = np.array([[1.0], [np.inf]])
    assert references.row_conv(X[None], weight)[0, -1] == 4


def test_the_gradients():
    dx, dweight = references.row_conv_grad(np.ones_like(X), X, WEIGHT, [0, 2, 4])
    assert dx.ravel().tolist() == [1, 11, 1, 11]
    assert dweight.ravel().tolist() == [10, 6, 0]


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
