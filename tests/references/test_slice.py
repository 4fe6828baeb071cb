import numpy as np
import pytest

from kernelvet import references

X = np.arange(20).reshape(4, 5)


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (-3, 3, 1, [2]),
        (None, None, -1, [4, 3, 2, 1, 0]),
        (1, 99, None, [1, 2, 3, 4]),
        (3, 1, -2, [3]),
        (2**63, -(2**63), -2, [4, 2, 0]),
        (0, 5, 2**63, [0]),
        (3, 1, 1, []),
    ],
)
def test_bounds_wrap_and_clamp(start, end, step, expected):
    assert references.slice(X[0], [-1], [start], [end], [step]).tolist() == expected


def test_dropping_every_axis_leaves_a_0_d_array():
    result = references.slice(X, [1, 0], [2, -1], [3, None], decrease_axes=[0, -1])
    assert isinstance(result, np.ndarray)
    assert (result.shape, result.item()) == ((), 17)


def test_the_result_is_a_copy():
    assert not np.shares_memory(references.slice(X, [], [], []), X)


def test_the_gradient_is_zero_elsewhere():
    dx = references.slice_grad(np.array([7, 8]), (2, 4), [0, 1], [1, 3], [2, 0], [1, -2], [0])
    assert dx.tolist() == [[0, 0, 0, 0], [0, 8, 0, 7]]


def test_the_gradient_of_a_0_d_input():
    assert references.slice_grad(np.array(3), (), [], [], []) == 3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([0], [0], [1], [0]), ValueError, r"steps \[0\]"),
        (([1, -1], [0, 0], [1, 1]), ValueError, r"axes \[1, -1\] repeats"),
        (([2], [0], [1]), ValueError, "axis 2, which a tensor of rank 2 lacks"),
        (([0], [0, 1], [1]), ValueError, r"starts \[0, 1\]"),
        (([0], [0], [2], None, [0]), ValueError, "extent 2"),
        (([0], [0.5], [2]), TypeError, "starts takes integers, not 0.5"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        references.slice(X, *arguments)


def test_a_gradient_is_not_broadcast():
    with pytest.raises(ValueError, match=r"grad has shape \(1,\)"):
        references.slice_grad(np.ones(1), (4,), [0], [0], [2])
