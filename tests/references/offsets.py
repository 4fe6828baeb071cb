"""Every way to cut a few rows into sequences."""

import itertools


def all_offsets(rows, sequences):
    for cuts in itertools.combinations_with_replacement(range(rows + 1), sequences - 1):
        yield [0, *cuts, rows]
