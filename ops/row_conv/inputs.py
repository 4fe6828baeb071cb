"""The cases that row_conv and its gradient are checked on."""

import math
from typing import Any

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.strategies import one_in, ragged_offsets, shapes, with_mistakes

_MOST_TERMS = 2**18


def _floats(*shape: int) -> kv.TensorSpec:
    return kv.tensors(shape, dtypes=kv.FLOAT_DTYPES)


@st.composite
def inputs(draw: st.DrawFn, *batches: str) -> dict[str, Any]:
    """`batches` names the parameters that have the shape of x."""
    ragged = draw(st.booleans())
    shape = draw(shapes(2, 2) if ragged else shapes(3, 3))
    *_, rows, columns = shape
    most_taps = min(max(_MOST_TERMS // max(math.prod(shape), columns, 1), 2), 70)
    taps = (
        0
        if draw(one_in(30))
        else draw(st.integers(1, min(most_taps, 9)) | st.integers(1, most_taps))
    )
    arguments = {
        **{name: _floats(*shape) for name in batches},
        "weight": _floats(taps, columns),
        "offsets": draw(ragged_offsets(rows)) if ragged else None,
    }
    mistakes: list[dict[str, Any]] = [
        {"weight": _floats(taps, columns + 1)},
        {"offsets": None if ragged else [0, rows]},
        *({"offsets": bad} for bad in ([0, rows + 1], [1, rows], [0, rows + 1, rows], [])),
    ]
    return draw(with_mistakes(arguments, mistakes))
