"""Generators of named choices as Hypothesis strategies, under kernelvet or a plain @given."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

from kernelvet.strategies.choices import FAR_BUDGET, Bias, Choices, Propose

T = TypeVar("T")


class _DrawnChoices:
    """For a plain @given, where every choice must be a draw of its own if it is to shrink."""

    _budgets = st.sampled_from((FAR_BUDGET, 1024, 2**14, 2**17))

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        budget = draw(self._budgets)
        self._bias = Bias.draw(Random(draw(st.integers(0, 2**32))), budget)

    def group(self, name: str, propose: Propose) -> Counter[str]:
        group: Counter[str] = Counter()
        for key, proposed in propose(self._bias).items():
            if proposed:
                # Mostly kept as proposed. The shrinker can unlock it, and then lower it.
                keep = self._draw(st.integers(0, 15))
                lowered = self._draw(st.integers(0, proposed))
                group[key] = proposed if keep else lowered
        return group


_driver: ContextVar[tuple[Choices, Iterator[int]] | None] = ContextVar("driver", default=None)


@contextmanager
def driven_by(choices: Choices) -> Iterator[None]:
    """Makes every `from_choices` strategy use `choices`, inside a user's strategy too."""
    token = _driver.set((choices, itertools.count()))
    try:
        yield
    finally:
        _driver.reset(token)


@st.composite
def from_choices(draw: st.DrawFn, generate: Callable[[Choices, str], T]) -> T:
    """A strategy from a generator, which is handed its choices and a name for their group."""
    if driver := _driver.get():
        choices, serial = driver
        return generate(choices, f"drawn {next(serial)}")
    return generate(_DrawnChoices(draw), "drawn")
