"""Invalid arguments, so that an op can be held to refusing what its reference refuses."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from hypothesis import strategies as st


@cache
def one_in(n: int) -> st.SearchStrategy[bool]:
    """True about once in `n` draws. Shrinks to False."""
    return st.sampled_from((False,) * (n - 1) + (True,))


@st.composite
def with_mistakes(
    draw: st.DrawFn, arguments: Mapping[str, Any], mistakes: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """`arguments`, about once in ten updated by one of `mistakes`. Shrinks to no mistake."""
    return {**arguments, **(draw(st.sampled_from(mistakes)) if draw(one_in(10)) else {})}
