"""The cases that slice and its gradient are checked on."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from kernelvet.strategies import shapes, slice_arguments, with_mistakes


def _mistakes(shape: tuple[int, ...], arguments: dict[str, Any]) -> list[dict[str, Any]]:
    whole = {"starts": [None], "ends": [None], "steps": None}
    return [
        whole | {"axes": [0], "steps": [0]},
        whole | {"axes": [len(shape)]},
        {"axes": [0, -len(shape)], "starts": [0, 0], "ends": [1, 1], "steps": None},
        {"starts": [*arguments["starts"], 0]},
        whole | {"axes": [0], "ends": [0], "decrease_axes": [0]},
    ]


def _tensors(shape: tuple[int, ...]) -> kv.TensorSpec:
    return kv.tensors(shape, dtypes=kv.ALL_DTYPES, values="any")


@st.composite
def forward_inputs(draw: st.DrawFn) -> dict[str, Any]:
    shape = draw(shapes())
    arguments = draw(slice_arguments(shape))
    return draw(with_mistakes({"x": _tensors(shape), **arguments}, _mistakes(shape, arguments)))


@st.composite
def gradient_inputs(draw: st.DrawFn) -> dict[str, Any]:
    shape = draw(shapes())
    arguments = draw(slice_arguments(shape))
    sliced = references.slice(np.empty(shape, bool), **arguments).shape
    mistakes = [*_mistakes(shape, arguments), {"grad": _tensors((*sliced, 1))}]
    return draw(with_mistakes({"grad": _tensors(sliced), "shape": shape, **arguments}, mistakes))
