"""The boundaries of the sequences in a ragged batch."""

from random import Random

from hypothesis import strategies as st

_DRAWN_ONE_BY_ONE = 8  # more cuts than this come from one seed, and shrink only in number


@st.composite
def ragged_offsets(draw: st.DrawFn, rows: int, sequences: int | None = None) -> list[int]:
    """`[0, ..., rows]`, never falling, for `sequences` sequences or for any number of them.

    Some sequences are empty. Shrinks towards one sequence, or towards the last holding every row.
    """
    if sequences is None:
        fewest = min(rows, 1)
        sequences = draw(st.integers(fewest, 4) | st.integers(fewest, min(rows, 2000) + 2))
    if rows < 0 or sequences < min(rows, 1):
        raise ValueError(f"rows={rows} cannot be cut into sequences={sequences}")
    if sequences == 0:
        return [0]
    if sequences <= _DRAWN_ONE_BY_ONE:
        cuts = [draw(st.integers(0, rows)) for _ in range(sequences - 1)]
    else:
        cuts = Random(draw(st.integers(0, 2**32))).choices(range(rows + 1), k=sequences - 1)
    return [0, *sorted(cuts), rows]
