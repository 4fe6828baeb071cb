"""Resizes by size and by scale, with the extents where float32 rounding changes an index."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kernelvet.references.arguments import DATA_FORMATS
from kernelvet.references.nearest_interp import MODES, source_indices
from kernelvet.strategies.extent import shapes
from kernelvet.strategies.mistakes import one_in

_LARGEST_ROUNDING_EXTENT = 64
_ROOM_TO_GROW = 2048  # a tensor this small may be enlarged to hold a chosen pair of extents
_SCALES = (2.0, 0.5, 1.0, 1.25, 1.5, 3.0, 0.6, 1.1, 1 / 3, 2.3, 4.0)


def data_formats() -> st.SearchStrategy[str]:
    """Channels first or channels last: "NCHW" or "NHWC". Shrinks to the first."""
    return st.sampled_from(DATA_FORMATS)


@cache
def _rounding_pairs(mode: str) -> list[tuple[int, int]]:
    pairs = []
    for before, after in itertools.product(range(2, _LARGEST_ROUNDING_EXTENT + 1), repeat=2):
        o = np.arange(after)
        if mode == "align_corners":
            exact = (2 * o * (before - 1) + after - 1) // (2 * (after - 1))
        else:
            exact = (2 * o + (mode == "half_pixel")) * before // (2 * after)
        if (source_indices(before, after, None, mode) != exact).any():
            pairs.append((before, after))
    return sorted(pairs, key=sum)


def rounding_pairs(mode: str = "floor") -> st.SearchStrategy[tuple[int, int]]:
    """(input, output) extents up to 64 where float32 and exact arithmetic pick different sources.

    Shrinks towards the smallest.
    """
    if mode not in MODES:
        raise ValueError(f"mode={mode!r} is not one of {', '.join(MODES)}")
    return st.sampled_from(_rounding_pairs(mode))


@st.composite
def size_pairs(draw: st.DrawFn, largest: int) -> tuple[int, int]:
    """(input, output) extents, of which the larger is `largest`. Shrinks to growing from 1."""
    if largest == 0:
        return draw(st.integers(0, 3)), 0
    near = (1, largest // 2, largest // 2, largest // 3, largest - 1, largest)
    other = max(1, draw(st.sampled_from(near) | st.integers(1, largest)))
    return (largest, other) if draw(st.booleans()) else (other, largest)


@st.composite
def _scaled(draw: st.DrawFn, largest: int) -> tuple[int, float]:
    """An input extent and a scale, with neither side much over `largest`."""
    scale = draw(st.sampled_from(_SCALES) | st.floats(0.25, 4))
    if largest == 1 and draw(st.booleans()):
        return 1, 1.0  # or many short axes would mostly scale to nothing, or multiply the size
    return math.ceil(largest / max(scale, 1)), scale


@st.composite
def resizes(draw: st.DrawFn) -> tuple[tuple[int, ...], dict[str, Any]]:
    """An input shape, with valid `size` or `scale`, `mode` and `data_format` for it.

    Neither the input nor the result is far over the size budget. Shrinks to one short axis.
    """
    images, channels, *largest = bounds = draw(shapes(min_rank=3, max_rank=5))
    data_format, mode = draw(data_formats()), draw(st.sampled_from(MODES))
    arguments: dict[str, Any] = {"size": None, "scale": None}
    if draw(one_in(3)):
        name, pairs = "scale", [draw(_scaled(extent)) for extent in largest]
    elif math.prod(bounds) <= _ROOM_TO_GROW and draw(one_in(3)):
        # The commonest resize, and so the one that kernels have a fast path for.
        halves = [*((extent + 1) // 2 for extent in largest[:-1]), (largest[-1] + 7) // 8 * 4]
        name, pairs = "size", [(half, 2 * half) for half in halves]
    else:
        name, pairs = "size", [draw(size_pairs(extent)) for extent in largest]
        axis = largest.index(max(largest))
        if math.prod(bounds) <= _ROOM_TO_GROW and draw(one_in(4)):
            pairs[axis] = draw(rounding_pairs(mode))
    spatial, values = zip(*pairs, strict=True)
    arguments[name] = values[0] if len(set(values)) == 1 and draw(st.booleans()) else values
    shape = (images, channels, *spatial) if data_format == "NCHW" else (images, *spatial, channels)
    return shape, arguments | {"mode": mode, "data_format": data_format}
