"""slice against Python's own slicing of a range, one element at a time."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.strategies import shapes, slice_arguments
from tests.references.gathers import check_gather, elementwise

X = np.arange(20).reshape(4, 5)


def oracle(x, axes, starts, ends, steps, decrease_axes):
    taken = [range(extent) for extent in x.shape]
    for axis, *fields in zip(axes, starts, ends, steps or [None] * len(axes), strict=True):
        taken[axis] = taken[axis][slice(*fields)]
    shape = [len(indices) for indices in taken]
    result = elementwise(shape, lambda at: x[tuple(map(range.__getitem__, taken, at))])
    for axis in decrease_axes:
        shape[axis] = None
    return result.reshape([extent for extent in shape if extent is not None])


def check(shape, **arguments):
    check_gather(
        lambda x: references.slice(x, **arguments),
        lambda grad: references.slice_grad(grad, shape, **arguments),
        lambda x: oracle(x, **arguments),
        shape,
    )


def test_slice_exhaustive():
    bounds, steps = [None, *range(-4, 5)], [None, *range(-2, 3)]
    for n, start, end, step, drop in itertools.product(range(4), bounds, bounds, steps, ([], [-1])):
        check((n,), axes=[0], starts=[start], ends=[end], steps=[step], decrease_axes=drop)


@given(shapes(max_rank=4, max_extent=6), st.data())
def test_slice_hypothesis(shape, data):
    check(shape, **data.draw(slice_arguments(shape)))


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
