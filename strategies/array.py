"""Strided numpy arrays, for tests that need no op."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kernelvet.model.case import Operand
from kernelvet.model.dtypes import Array, as_dtype
from kernelvet.strategies.extent import shapes
from kernelvet.strategies.given import from_choices
from kernelvet.strategies.layout import layouts
from kernelvet.strategies.value import draw_fill


@st.composite
def strided_arrays(
    draw: st.DrawFn,
    shape: Sequence[int] | st.SearchStrategy[tuple[int, ...]] | None = None,
    dtype: Any = "float32",
    *,
    promise: str = "any",
    values: str | tuple[float, float] = "finite",
    may_overlap: bool = True,
) -> Array:
    """Views in every layout that keeps `promise`. Shrinks to small, contiguous and 1, 2, 3."""
    if not (isinstance(values, tuple) or values in ("finite", "any")):
        raise ValueError(f'values={values!r} is not "finite", "any" or (low, high)')
    shape = shapes() if shape is None else shape
    drawn = draw(shape) if isinstance(shape, st.SearchStrategy) else tuple(shape)
    dtype = as_dtype(dtype)
    layout = draw(layouts(drawn, promise, may_overlap=may_overlap, far=False))
    fill = draw(from_choices(lambda choices, name: draw_fill(choices, name, values, dtype, False)))
    strides = [stride * dtype.itemsize for stride in layout.strides]
    buffer = np.zeros(layout.stop + 1, dtype)
    array: Array = np.ndarray(drawn, dtype, buffer, layout.offset * dtype.itemsize, strides)
    array[...] = Operand(0, dtype, layout, fill).values()
    return array
