"""sequence_expand against repeating Python lists."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelvet import references
from kernelvet.strategies import ragged_offsets, shapes
from tests.references.gathers import check_gather
from tests.references.offsets import all_offsets

X = np.array([1.0, 2.0, 3.0, 4.0])


def oracle(x, ref_offsets, offsets):
    if len(ref_offsets) <= 1:
        return x
    sequences = [range(*ends) for ends in itertools.pairwise(offsets or range(len(x) + 1))]
    rows = []
    for sequence, (low, high) in zip(sequences, itertools.pairwise(ref_offsets), strict=True):
        rows += list(sequence) * (high - low)
    return x[rows]


def check(shape, *arguments):
    check_gather(
        lambda x: references.sequence_expand(x, *arguments),
        lambda grad: references.sequence_expand_grad(grad, shape, *arguments),
        lambda x: oracle(x, *arguments),
        shape,
    )


def test_sequence_expand_exhaustive():
    def cuts(rows):
        return [offsets for sequences in (1, 2, 3) for offsets in all_offsets(rows, sequences)]

    every_ref = [[], [0], *itertools.chain(*map(cuts, range(4)))]
    for rows in range(4):
        for ref_offsets, offsets in itertools.product(every_ref, [None, *cuts(rows)]):
            check((rows,), ref_offsets, offsets)


@given(shapes(1, 3, max_extent=6), st.integers(0, 20), st.data())
def test_sequence_expand_hypothesis(shape, copies, data):
    offsets = data.draw(st.none() | ragged_offsets(shape[0]))
    sequences = len(offsets) - 1 if offsets else shape[0]
    check(shape, data.draw(ragged_offsets(copies if sequences else 0, sequences)), offsets)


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
