import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet.references.nearest_interp import checked_resize, source_indices
from kernelvet.strategies import resizes, rounding_pairs, size_pairs
from tests.strategies.simplest import simplest


@given(rounding_pairs())
def test_rounding_changes_an_index(pair):
    before, after = pair
    exact = [o * before // after for o in range(after)]
    assert source_indices(before, after, None, "floor").tolist() != exact


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="mode='round'"):
        rounding_pairs("round")


@given(st.integers(1, 10**6), st.data())
def test_the_larger_of_a_pair_is_given(largest, data):
    assert max(data.draw(size_pairs(largest))) == largest


@given(resizes())
def test_resizes_are_valid_and_bounded(resize):
    shape, arguments = resize
    assert max(math.prod(shape), math.prod(checked_resize(shape, **arguments).after)) < 2**22


def test_it_shrinks_to_one_element():
    shape, arguments = simplest(resizes())
    assert shape == checked_resize(shape, **arguments).after == (1, 1, 1)
