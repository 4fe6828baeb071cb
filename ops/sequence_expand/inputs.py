"""The cases that sequence_expand and its gradient are checked on."""

import math
from typing import Any

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.references.sequence_expand import checked_expansion
from kernelvet.strategies import one_in, ragged_offsets, shapes, with_mistakes

_MOST_ELEMENTS = 2**17  # in the result
_MOST_ROWS_ALONE = 4096  # without offsets, ref_offsets is as long as x


@st.composite
def _expansions(draw: st.DrawFn) -> tuple[tuple[int, ...], dict[str, Any]]:
    rows, *row = shape = draw(shapes(min_rank=1))
    offsets = draw(ragged_offsets(rows)) if rows > _MOST_ROWS_ALONE or draw(st.booleans()) else None
    sequences = rows if offsets is None else len(offsets) - 1
    if not sequences or draw(one_in(20)):
        return shape, {"ref_offsets": draw(st.sampled_from(([0], []))), "offsets": offsets}
    most = sequences * min(max(_MOST_ELEMENTS // max(rows * math.prod(row), rows, 1), 1), 300)
    copies = draw(
        st.integers(0, most) if draw(one_in(8)) else st.integers(1, min(most, 3 * sequences))
    )
    return shape, {"ref_offsets": draw(ragged_offsets(copies, sequences)), "offsets": offsets}


def _mistakes(rows: int) -> list[dict[str, Any]]:
    return [
        {"ref_offsets": [0, 1, 2], "offsets": [0, rows]},
        {"ref_offsets": [0, 2, 1], "offsets": [0, 0, rows]},
        {"ref_offsets": [1, 2], "offsets": [0, rows]},
        {"offsets": [0, rows + 1]},
    ]


@st.composite
def forward_inputs(draw: st.DrawFn) -> dict[str, Any]:
    shape, arguments = draw(_expansions())
    x = kv.tensors(shape, dtypes=kv.ALL_DTYPES, values="any")
    return draw(with_mistakes({"x": x, **arguments}, _mistakes(shape[0])))


@st.composite
def gradient_inputs(draw: st.DrawFn) -> dict[str, Any]:
    shape, arguments = draw(_expansions())
    grad = kv.tensors(checked_expansion(shape, **arguments).after, dtypes=kv.FLOAT_DTYPES)
    mistakes = [*_mistakes(shape[0]), {"shape": (*shape, 1)}]
    return draw(with_mistakes({"grad": grad, "shape": shape, **arguments}, mistakes))
