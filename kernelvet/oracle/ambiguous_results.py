"""Comparisons for results that have several right answers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, float_info, is_inexact
from kernelvet.model.tolerance import Close

_SCORE_ROUNDING = 2.0**-17  # 64 epsilons of float32


def top_k(
    of: str | Callable[..., Any], *, axis: int = -1, sorted: bool = True
) -> Close | Callable[..., Any]:
    """A `compare=` for indices of the largest or smallest scores, with ties in any order.

    `of` names the input that holds the scores, or is a function of all the inputs that gives them.
    Float results are compared as usual. With `sorted=False`, each result may be in any order.
    """
    compare = partial(picks_equal_scores, of, axis, sorted)
    return Close(integers=compare) if sorted else compare


def argsort(of: str | Callable[..., Any], *, axis: int = -1) -> Close | Callable[..., Any]:
    """A `compare=` for the indices that sort `of`, with ties in any order. See `top_k`."""
    return top_k(of, axis=axis)


def quantised() -> Close:
    """A `compare=` that lets an integer result near a threshold be one level off, either way."""
    return Close(quantises=True)


def picks_equal_scores(
    of: str | Callable[..., Any],
    axis: int,
    ordered: bool,
    got: Array,
    expected: Array,
    /,
    **inputs: Any,
) -> Any:
    """Whether each index is distinct, and picks the same score as the expected one does."""
    scores = inputs[of] if isinstance(of, str) else np.asarray(of(**inputs))
    shape = got.shape
    if got.ndim < scores.ndim:  # as an argmax gives
        got, expected = np.expand_dims(got, axis), np.expand_dims(expected, axis)

    def agree(mine: Array, right: Array, room: float) -> Any:
        if is_inexact(mine.dtype):
            mine, right = mine.astype(float), right.astype(float)
        if not ordered:
            mine, right = np.sort(mine, axis), np.sort(right, axis)
        same = np.isclose(mine, right, room, 0, equal_nan=True) if room else mine == right
        same |= (mine != mine) & (right != right)
        return same if ordered else same.all(axis, keepdims=True)

    if is_inexact(got.dtype):
        room = max(_SCORE_ROUNDING, 2 * float(float_info(got.dtype).eps))
        return np.broadcast_to(agree(got, expected, room), got.shape).reshape(shape)
    extent = scores.shape[axis]
    picked, wanted = (
        np.take_along_axis(scores, indices.astype(np.int64).clip(0, extent - 1), axis)
        for indices in (got, expected)
    )
    is_right = agree(picked, wanted, 0 if isinstance(of, str) else _SCORE_ROUNDING)
    is_right = is_right & (np.minimum(got, expected) >= 0) & (np.maximum(got, expected) < extent)
    is_right &= np.diff(np.sort(got, axis), axis=axis).all(axis, keepdims=True)
    # The values of an integer top-k are no indices.
    return (is_right | agree(got, expected, 0).all(axis, keepdims=True)).reshape(shape)
