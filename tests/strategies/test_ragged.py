import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet.strategies import ragged_offsets
from tests.strategies.simplest import simplest


@given(st.integers(0, 500), st.none() | st.integers(1, 40), st.data())
def test_the_offsets_cut_up_the_rows(rows, sequences, data):
    offsets = data.draw(ragged_offsets(rows, sequences))
    assert (offsets[0], offsets[-1]) == (0, rows)
    assert offsets == sorted(offsets)
    assert sequences in (None, len(offsets) - 1)


def test_it_shrinks_to_one_sequence():
    assert simplest(ragged_offsets(9)) == [0, 9]


def test_it_reaches_an_empty_sequence_between_others():
    offsets = simplest(ragged_offsets(9), lambda o: 0 in np.trim_zeros(np.diff(o)))
    assert len(offsets) == 4


def test_rows_need_a_sequence():
    with pytest.raises(ValueError, match="rows=3 cannot be cut into sequences=0"):
        simplest(ragged_offsets(3, 0), bool)
