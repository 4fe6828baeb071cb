"""Named choices: the one thing that geometry is made from.

A generator has two halves. *Proposing* is random, and holds all the bias towards edges. It yields a
group of named, non-negative integers. *Building* is a pure function of that group, in which a
missing name is 0, 0 is simplest, and every smaller value is valid too. So a stored group replays,
and Hypothesis can shrink it without any draw shifting another.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Protocol, TypeAlias

Group: TypeAlias = dict[str, int]
Groups: TypeAlias = Mapping[str, Group]

FAR_BUDGET = 64  # the most runs of elements that may lie very far apart
MOST_FAR_ELEMENTS = 2**15
GRID_LIMIT = 2**16


@dataclass(frozen=True)
class Bias:
    """What the random proposals of one case lean towards."""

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
    serial: int = 0  # of the case, for choices that must take each value in turn
    well_conditioned: bool = False  # no values that are large and nearly equal
    pinned: tuple[tuple[str, int], ...] = ()  # extents that named dims must have

    @classmethod
    def draw(
        cls, random: Random, budget: int, constants: tuple[int, ...] = (), serial: int = 0
    ) -> "Bias":
        layout_mix = random.random()
        crowded = 0.4 < layout_mix < 0.46
        far_share = 0.25 if budget <= FAR_BUDGET else 0.15 if budget <= MOST_FAR_ELEMENTS else 0
        return cls(
            random,
            budget,
            lopsided=not crowded and random.random() < (0.6 if budget > GRID_LIMIT else 0.25),
            tidy=random.random() < 0.25,
            dense=layout_mix < 0.1,
            shared_seed=random.getrandbits(32) if layout_mix > 0.85 else None,
            permuted=layout_mix > 0.91,
            plain_share=0.55 if 0.1 <= layout_mix < 0.35 else 0.1,
            crowded=crowded,
            far=random.random() < far_share,
            fill_pick=random.random(),
            constants=constants if random.random() < 0.3 else (),
            serial=serial,
        )


Propose: TypeAlias = Callable[[Bias], Group]


class Choices(Protocol):
    """Where a generator gets each named group: from a record, or from its own proposal."""

    def group(self, name: str, propose: Propose) -> Counter[str]: ...


class RecordedChoices:
    """Replays the groups it is given. Others are proposed and recorded, or with no bias are 0."""

    def __init__(self, bias: Bias | None, groups: Groups | None = None) -> None:
        self.bias = bias
        self._given = groups or {}
        self.used: dict[str, Group] = {}

    def group(self, name: str, propose: Propose) -> Counter[str]:
        if name not in self.used:
            if name in self._given or self.bias is None:
                self.used[name] = self._given.get(name, {})
            else:
                self.used[name] = {key: n for key, n in propose(self.bias).items() if n}
        return Counter(self.used[name])
