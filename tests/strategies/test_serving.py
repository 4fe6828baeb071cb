import numpy as np
from hypothesis import find, given
from hypothesis import strategies as st

from kernelvet.strategies import block_tables, cumulative_lengths, masks, padded_indices

SIZES = st.integers(0, 6)


@given(st.data(), SIZES, st.integers(1, 12))
def test_cumulative_lengths_rise_from_0_to_the_tokens(data, tokens, sequences):
    offsets = data.draw(cumulative_lengths(tokens, sequences)).values
    assert (len(offsets), offsets[0], offsets[-1]) == (sequences + 1, 0, tokens)
    assert (np.diff(offsets) >= 0).all()


@given(st.data(), SIZES, SIZES, st.booleans())
def test_an_index_is_in_range_or_is_padding(data, length, count, unique):
    indices = data.draw(padded_indices((length, 2), count, padding=-100, unique=unique)).values
    used = indices[indices != -100].tolist()
    assert indices.shape == (length, 2)
    assert set(used) <= set(range(count))
    assert len(set(used)) == len(used) or not unique


@given(st.data(), SIZES, SIZES, SIZES, st.integers(1, 4))
def test_a_sequence_has_just_the_blocks_that_it_needs(data, sequences, width, blocks, size):
    table, lengths = (s.values for s in data.draw(block_tables(sequences, width, blocks, size)))
    is_used = np.arange(width) * size < lengths[:, None]
    assert (lengths <= width * size).all()
    assert (table[~is_used] == -1).all()
    assert len(set(table[is_used].tolist()) & set(range(blocks))) == is_used.sum()


def test_the_edges_are_reached():
    find(cumulative_lengths(9, 3), lambda spec: 0 in np.diff(spec.values))
    find(padded_indices((4,), 9), lambda spec: spec.values.min() == -1 < spec.values.max())
    find(block_tables(2, 3, 9, 16), lambda specs: sorted(specs[1].values) == [0, 48])
    find(masks((2, 40)), lambda spec: sorted(spec.values.sum(1)) == [0, 40])
