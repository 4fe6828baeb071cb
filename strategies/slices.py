"""Slices, with the bounds that kernels get wrong: negative, out of range, missing and reversed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hypothesis import strategies as st

from kernelvet.strategies.given import redrawn
from kernelvet.strategies.mistakes import one_in
from kernelvet.strategies.redrawing import redraw_slice, redraw_slice_arguments

_FAR = (2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63)
_far_values = st.sampled_from([sign * far for far in _FAR for sign in (1, -1)])
_steps = st.sampled_from((None, 1, 1, 2, -1, -1, -2, 3, -3))


def slices(extent: int) -> st.SearchStrategy[slice]:
    """Slices for an axis of `extent`. Most take something. Shrinks towards the whole axis."""
    return redrawn(_slices(extent), partial(redraw_slice, extent))


@st.composite
def _slices(draw: st.DrawFn, extent: int) -> slice:
    step = draw(st.integers(1, extent + 1) | _far_values if draw(one_in(8)) else _steps)
    if extent == 0 or draw(one_in(10)):
        bounds = st.none() | st.integers(-extent - 2, extent + 2) | _far_values
        return slice(draw(bounds), draw(bounds), step)
    below = draw(_margins(extent - 1))
    above = draw(_margins(extent - 1 - below))
    inside = int((step or 1) < 0)  # going backwards, the upper bound is the inclusive one
    low = draw(_spellings(below - inside, extent, outward=0 if below else -1))
    high = draw(_spellings(extent - above - inside, extent, outward=0 if above else 1))
    return slice(high, low, step) if inside else slice(low, high, step)


def _margins(most: int) -> st.SearchStrategy[int]:
    return st.just(0) | st.integers(0, min(most, 3)) | st.integers(0, most)


def _spellings(index: int, extent: int, outward: int) -> st.SearchStrategy[int | None]:
    """The ways to write one bound. At an edge of the axis, anything `outward` means the same."""
    plain = [index, index - extent] if 0 <= index < extent else []
    if not outward:
        return st.sampled_from(plain)
    beyond = st.sampled_from([outward * far for far in (extent + 1, extent + 2, *_FAR)])
    return st.sampled_from([None, *(plain or [extent if outward > 0 else -extent - 1])]) | beyond


def slice_arguments(shape: Sequence[int]) -> st.SearchStrategy[dict[str, Any]]:
    """Valid `axes`, `starts`, `ends`, `steps` and `decrease_axes` for slicing a tensor of `shape`.

    Shrinks towards slicing no axis.
    """
    return redrawn(_slice_arguments(shape), partial(redraw_slice_arguments, shape))


@st.composite
def _slice_arguments(draw: st.DrawFn, shape: Sequence[int]) -> dict[str, Any]:
    rank = len(shape)
    axes = draw(st.permutations([axis for axis in range(rank) if draw(st.booleans())]))
    parts = {axis: draw(_slices(shape[axis])) for axis in axes}
    sliced = [len(range(n)[parts.get(axis, slice(None))]) for axis, n in enumerate(shape)]
    dropped = [axis for axis, extent in enumerate(sliced) if extent == 1 and draw(one_in(3))]
    steps = [part.step for part in parts.values()]
    return {
        "axes": [axis - rank * draw(st.booleans()) for axis in axes],
        "starts": [part.start for part in parts.values()],
        "ends": [part.stop for part in parts.values()],
        "steps": steps if any(steps) else None,
        "decrease_axes": [axis - rank * draw(st.booleans()) for axis in dropped],
    }
