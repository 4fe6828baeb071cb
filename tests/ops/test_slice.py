import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import ops, references
from kernelvet.ops.slice.plan import window
from kernelvet.strategies import layouts, shapes, slice_arguments


def check_window(layout, **arguments):
    part = window(layout.shape, layout.strides, **arguments)
    expected = references.slice(np.asarray(layout.offsets()), **arguments)
    assert np.array_equal(layout.offset + part.offsets(), expected)


def test_the_window_holds_what_numpy_takes_exhaustive():
    bounds, steps = [None, *range(-5, 6)], [None, -3, -2, -1, 1, 2, 3]
    for extent, start, end, step in itertools.product(range(5), bounds, bounds, steps):
        arguments = {"starts": [start], "ends": [end], "steps": [step], "decrease_axes": []}
        check_window(kv.Layout((extent,), (3,)), axes=[-1], **arguments)


@given(shapes(max_extent=20).flatmap(layouts), st.data())
def test_the_window_holds_what_numpy_takes_hypothesis(layout, data):
    check_window(layout, **data.draw(slice_arguments(layout.shape)))


def test_a_slice_may_be_written_over_its_input():
    x = np.arange(8)
    ops.slice(x, [0], [5], [None], [-1], out=x[2:])
    assert x.tolist() == [0, 1, 5, 4, 3, 2, 1, 0]


def test_a_gradient_is_read_before_its_memory_is_cleared():
    dx = np.arange(1.0, 6.0)
    ops.slice_grad(dx[:2], (5,), [0], [1], [None], [2], out=dx)
    assert dx.tolist() == [0, 1, 0, 2, 0]
