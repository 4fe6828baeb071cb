import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import ops, references
from kernelvet.ops.row_conv.plan import Batch, plan_weight_gradient
from tests.ops.drawn_arrays import small_integers


def test_a_term_that_is_left_out_is_not_a_product_with_zero():
    x, weight = np.ones((1, 20, 1), np.float32), np.ones((3, 1), np.float32)
    x[0, 5], weight[2] = np.inf, np.inf
    np.testing.assert_equal(ops.row_conv(x, weight), references.row_conv(x, weight))
    np.testing.assert_equal(ops.row_conv_grad(x, x, weight), references.row_conv_grad(x, x, weight))


def test_the_gradient_has_the_same_bits_in_every_layout():
    grad, x = np.random.default_rng(0).standard_normal((2, 3, 200, 8), np.float32)
    by_rows = ops.row_conv_grad(grad, x, x[0, :11])
    by_columns = ops.row_conv_grad(*map(np.asfortranarray, (grad, x, x[0, :11])))
    np.testing.assert_equal(by_rows, by_columns)


def test_the_weight_gradient_does_not_accumulate_in_float16():
    ones = np.ones((1, 4096, 1), np.float16)
    assert ops.row_conv_grad(ones, ones, ones[0, :1])[1] == 4096


def test_each_gradient_may_be_written_over_its_input():
    grad, x, weight = (
        small_integers(shape, seed=n) for n, shape in enumerate([(50, 4)] * 2 + [(3, 4)])
    )
    expected = references.row_conv_grad(grad, x, weight, [0, 9, 50])
    ops.row_conv_grad(grad, x, weight, [0, 9, 50], out=(x, weight))
    np.testing.assert_equal((x, weight), expected)


@pytest.mark.parametrize("offsets", [[0, 0, 0, 7, 8, 8, 24, 25, 25], list(range(26))])
def test_short_and_empty_sequences(offsets):
    x, weight = small_integers((25, 2)), small_integers((10, 2), seed=1)
    for op, arguments in ((ops.row_conv, (x,)), (ops.row_conv_grad, (x[::-1], x))):
        np.testing.assert_equal(
            op(*arguments, weight, offsets), op.reference(*arguments, weight, offsets)
        )


@given(st.integers(2, 2**34), st.integers(1, 5000), st.data())
def test_the_partial_sums_are_no_larger_than_x(rows, columns, data):
    x = kv.Layout.contiguous((1, rows, columns))
    dweight = kv.Layout.contiguous((data.draw(st.integers(1, min(rows // 2, 999))), columns))
    shape, *_ = plan_weight_gradient(x, x, dweight, Batch(1, rows), np.dtype("float16"))
    assert 4 * kv.Layout.contiguous(shape).size <= 2 * x.size
