import numpy as np
import pytest

from kernelvet import references

X = np.array([1.0, 2.0, 3.0, 4.0])


def test_each_row_is_a_sequence_without_offsets():
    assert references.sequence_expand(X, [0, 2, 2, 3, 6]).tolist() == [1, 1, 3, 4, 4, 4]


def test_sequences_are_repeated_whole():
    result = references.sequence_expand(X, [0, 2, 5, 5, 6], [0, 2, 2, 3, 4])
    assert result.tolist() == [1, 2, 1, 2, 4]


@pytest.mark.parametrize("ref_offsets", [[], [0]])
def test_at_most_one_ref_offset_copies(ref_offsets):
    assert references.sequence_expand(X, ref_offsets).tolist() == X.tolist()


def test_the_gradient_sums_copies():
    grad = np.array([1.0, 2.0, 10.0, 20.0, 5.0])
    dx = references.sequence_expand_grad(grad, (4,), [0, 2, 2, 3], [0, 2, 3, 4])
    assert dx.tolist() == [11, 22, 0, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, [0, 1, 2]), "ref_offsets has 2 sequences, but x has 4"),
        ((X, [0, 1, 2], [0, 4]), "ref_offsets has 2 sequences, but x has 1"),
        ((X, [0, -1], [0, 4]), "ref_offsets falls from 0 to -1"),
        ((X, [0, 2**62], [0, 4]), "asks for 1.84e.19 rows"),
        ((X[0, ...], [0, 1]), r"shape \(\)"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        references.sequence_expand(*arguments)
