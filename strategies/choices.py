"""Named choices: the one thing that geometry is made from.

A generator has two halves. *Proposing* is random, and holds all the bias towards edges. It yields a
group of named, non-negative integers. *Building* is a pure function of that group, in which a
missing name is 0, 0 is simplest, and every smaller value is valid too. So a stored group replays,
and Hypothesis can shrink it without any draw shifting another.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from random import Random
from typing import Protocol, TypeAlias, TypeVar

from hypothesis import strategies as st

T = TypeVar("T")
Group: TypeAlias = dict[str, int]
Groups: TypeAlias = Mapping[str, Group]

FAR_BUDGET = 64  # the most runs of elements that may lie very far apart
MOST_FAR_ELEMENTS = 2**15
GRID_LIMIT = 2**16


@dataclass(frozen=True)
class Aim:
    """What the proposals of one case share."""

    random: Random
    budget: int  # the most elements in a tensor
    lopsided: bool  # one axis takes nearly the whole budget
    tidy: bool  # round extents and aligned rows, which fast paths need
    dense: bool  # every operand contiguous
    shared_seed: int | None  # where set, every operand gets the same kind of layout
    permuted: bool  # every operand dense, and in one order of axes, such as channels last
    plain_share: float  # of operands that are contiguous: fast paths need all but one to be
    crowded: bool  # many axes, of which none is 1 and few can be merged
    far: bool  # a few runs of elements, very far apart
    fill_pick: float  # from 0 to 1: the style of values that most operands get
    constants: tuple[int, ...]  # that the code under test compares against

    @classmethod
    def draw(cls, random: Random, budget: int, constants: tuple[int, ...] = ()) -> "Aim":
        mood = random.random()
        crowded = 0.4 < mood < 0.46
        far_share = 0.25 if budget <= FAR_BUDGET else 0.15 if budget <= MOST_FAR_ELEMENTS else 0
        return cls(
            random,
            budget,
            lopsided=not crowded and random.random() < (0.6 if budget > GRID_LIMIT else 0.25),
            tidy=random.random() < 0.25,
            dense=mood < 0.1,
            shared_seed=random.getrandbits(32) if mood > 0.85 else None,
            permuted=mood > 0.91,
            plain_share=0.55 if 0.1 <= mood < 0.35 else 0.1,
            crowded=crowded,
            far=random.random() < far_share,
            fill_pick=random.random(),
            constants=constants if random.random() < 0.3 else (),
        )


Propose: TypeAlias = Callable[[Aim], Group]


class Choices(Protocol):
    def group(self, name: str, propose: Propose) -> Counter[str]: ...


class RecordedChoices:
    """Replays the groups it is given. Others are proposed and recorded, or with no aim are 0."""

    def __init__(self, aim: Aim | None, groups: Groups | None = None) -> None:
        self._aim = aim
        self._given = groups or {}
        self.used: dict[str, Group] = {}

    def group(self, name: str, propose: Propose) -> Counter[str]:
        if name not in self.used:
            if name in self._given or self._aim is None:
                self.used[name] = self._given.get(name, {})
            else:
                self.used[name] = {key: n for key, n in propose(self._aim).items() if n}
        return Counter(self.used[name])


class _DrawnChoices:
    """For a plain @given, where every choice must be a draw of its own if it is to shrink."""

    _budgets = st.sampled_from((FAR_BUDGET, 1024, 2**14, 2**17))

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        budget = draw(self._budgets)
        self._aim = Aim.draw(Random(draw(st.integers(0, 2**32))), budget)

    def group(self, name: str, propose: Propose) -> Counter[str]:
        group: Counter[str] = Counter()
        for key, proposed in propose(self._aim).items():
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
