import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.strategies import shapes, slice_arguments, slices
from tests.strategies.simplest import simplest

REACHED = {
    "negative start": lambda s: -5 < (s.start or 0) < 0,
    "end past the extent": lambda s: 5 < (s.stop or 0) < 9,
    "past int64": lambda s: 2**63 in (s.start, s.stop),
    "negative step": lambda s: (s.step or 0) < -1 and len(range(5)[s]) > 1,
    "empty": lambda s: not range(5)[s],
}


@pytest.mark.parametrize("name", REACHED)
def test_it_reaches(name):
    assert REACHED[name](simplest(slices(5), REACHED[name]))


def test_it_shrinks_to_the_whole_axis():
    assert simplest(slices(5)) == slice(None)


def test_most_slices_take_something():
    taken = []
    given(slices(9))(lambda part: taken.append(len(range(9)[part])))()
    assert sum(map(bool, taken)) > 0.75 * len(taken)


@given(shapes(max_extent=9), st.data())
def test_the_arguments_are_valid(shape, data):
    arguments = data.draw(slice_arguments(shape))
    result = references.slice(np.empty(shape, bool), **arguments)
    assert result.ndim == len(shape) - len(arguments["decrease_axes"])
