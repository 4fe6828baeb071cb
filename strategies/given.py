"""Generators of named choices as Hypothesis strategies, under kernelvet or a plain @given.

Under a plain @given a value is made in two steps. A seed proposes it, with all the generator's bias
towards edges. Then it is *redrawn*: taken apart into integers, each of which Hypothesis records as
a draw of its own, and put together from those. Shrinking lowers the integers, and the seed no
longer matters.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from random import Random
from typing import TypeAlias, TypeVar

from hypothesis import reject
from hypothesis import strategies as st

from kernelvet.strategies import engine
from kernelvet.strategies.choices import FAR_BUDGET, Bias, Choices, Propose, RecordedChoices
from kernelvet.strategies.redrawing import LARGEST_BUDGET, redraw_each

T = TypeVar("T")
Redraw: TypeAlias = Callable[[T], T]

_BUDGETS = (FAR_BUDGET, 1024, 2**14, LARGEST_BUDGET)

_driver: ContextVar[tuple[Choices, Iterator[int]] | None] = ContextVar("driver", default=None)


@contextmanager
def driven_by(choices: Choices) -> Iterator[None]:
    """Makes every `from_choices` strategy use `choices`, inside a user's strategy too."""
    token = _driver.set((choices, itertools.count()))
    try:
        yield
    finally:
        _driver.reset(token)


@dataclass(frozen=True)
class _RedrawnChoices:
    """Proposes each group, and passes it through Hypothesis so that it shrinks."""

    bias: Bias
    redraw: Redraw[Counter[str]]

    def group(self, name: str, propose: Propose) -> Counter[str]:
        return self.redraw(Counter(propose(self.bias)))


def _bias() -> Bias:
    random = Random(engine.draw_seed())
    return Bias.draw(random, random.choice(_BUDGETS))


def from_choices(
    generate: Callable[[Choices, str], T], redraw: Redraw[Counter[str]] = redraw_each
) -> st.SearchStrategy[T]:
    """A strategy from a generator, which is handed its choices and a name for their group."""

    def generated() -> T:
        if driver := _driver.get():
            choices, serial = driver
            return generate(choices, f"drawn {next(serial)}")
        return generate(_RedrawnChoices(_bias(), redraw), "drawn")

    return engine.Calling(generated, label=generate.__qualname__)


@st.composite
def redrawn(draw: st.DrawFn, strategy: st.SearchStrategy[T], redraw: Redraw[T]) -> T:
    """The values of `strategy`, which under a plain @given shrink as `redraw` takes them apart.

    Under kernelvet its draws stay as they are: a stored corpus holds them.
    """
    if _driver.get():
        return draw(strategy)
    bias = _bias()
    with driven_by(RecordedChoices(bias)):
        proposed, _ = engine.example(lambda draw: draw(strategy), bias.random) or reject()
    return redraw(proposed)
