"""The cases that nearest_interp and its gradient are checked on."""

from typing import Any

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet.references.nearest_interp import MODES, checked_resize
from kernelvet.strategies import data_formats, one_in, resizes, with_mistakes

_MISTAKES: list[dict[str, Any]] = [
    {"size": None, "scale": None},
    {"size": 2, "scale": 2.0},
    {"size": -1, "scale": None},
    {"size": (1, 1, 1, 1), "scale": None},
    {"size": None, "scale": 0.0},
    {"mode": "round"},
    {"data_format": "CHW"},
]


@st.composite
def _odd_planes(draw: st.DrawFn) -> tuple[kv.TensorSpec, dict[str, Any]]:
    """For dense.cu, which takes many small planes or a million words. Few resizes have either."""
    planes, least, dtypes = (16, 16), 9, ["int16"]
    if draw(one_in(4)):
        planes, least, dtypes = (3, 7), 225, ["uint8", "int16", "int32"]
    size = tuple(least + 2 * draw(st.integers(0, 3)) for _ in range(2))
    shape = (*planes, *(draw(st.integers(n // 2 + 1, n + 3)) for n in size))
    x = kv.tensors(shape, dtypes=dtypes, values="any")
    mode = draw(st.sampled_from(MODES))
    return x, {"size": size, "scale": None, "mode": mode, "data_format": "NCHW"}


@st.composite
def forward_inputs(draw: st.DrawFn) -> dict[str, Any]:
    if draw(one_in(6)):
        x, arguments = draw(_odd_planes())
    else:
        shape, arguments = draw(resizes())
        x = kv.tensors(shape, dtypes=kv.ALL_DTYPES, values="any")
    return draw(with_mistakes({"x": x, **arguments}, _MISTAKES))


@st.composite
def _small_volumes(draw: st.DrawFn) -> tuple[tuple[int, ...], dict[str, Any]]:
    """Windows that are long on every axis, in a tensor so small that any stride may be huge."""
    channels, data_format = draw(st.integers(1, 2)), draw(data_formats())
    shape = (1, channels, 1, 1, 1) if data_format == "NCHW" else (1, 1, 1, 1, channels)
    size = tuple(draw(st.integers(3, 4)) for _ in range(3))
    return shape, {"size": size, "scale": None, "mode": "floor", "data_format": data_format}


@st.composite
def gradient_inputs(draw: st.DrawFn) -> dict[str, Any]:
    shape, arguments = draw(_small_volumes() if draw(one_in(4)) else resizes())
    # The packed kernels need both sides aligned, which is rare if each is left to chance.
    layouts, align = ("contiguous", 16) if draw(one_in(3)) else ("any", None)
    grad = kv.tensors(checked_resize(shape, **arguments).after, kv.FLOAT_DTYPES, layouts, align)
    mistakes = [*_MISTAKES, {"shape": (shape[0] + 1, *shape[1:])}]
    return draw(with_mistakes({"grad": grad, "shape": shape, **arguments}, mistakes))
