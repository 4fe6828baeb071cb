"""An endless, seeded stream of distinct cases, from tiny to large."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kernelvet.model.case import Case, View
from kernelvet.model.job import Job
from kernelvet.search.drawing import CaseMaker, OverBudget
from kernelvet.strategies import engine
from kernelvet.strategies.choices import FAR_BUDGET, Aim, Groups, RecordedChoices

TINY, SMALL, MEDIUM = FAR_BUDGET, 1100, 17_000
LARGE = 140_000  # room for two past 65,535, the limit of a grid's y and z
# Every stretch of 20 cases has each size in its share, so that no seed is unlucky.
_BUDGETS = (TINY, SMALL, TINY, MEDIUM, SMALL, TINY, SMALL, MEDIUM, TINY, LARGE) * 2
_WARM_UP = 20  # tiny cases first: most faults show on them, and they shrink soonest
_GIVE_UP_AFTER = 1000  # draws in a row that gave nothing new
_SEEDS = st.binary(min_size=8, max_size=8)


@dataclass(frozen=True)
class Drawn:
    """A job, with all that went into it."""

    job: Job
    groups: Groups
    draws: engine.Draws


class CaseStream:
    def __init__(self, maker: CaseMaker, seed: int) -> None:
        self.maker = maker
        self.dropped: Counter[str] = Counter()
        self._random = Random(seed)
        self._seen: set[int] = set()

    def __iter__(self) -> Iterator[Drawn]:
        """Ends only if the op has no more distinct cases."""
        misses = number = 0
        while misses < _GIVE_UP_AFTER:
            budget = TINY if number < _WARM_UP else _BUDGETS[number % len(_BUDGETS)]
            number += 1
            drawn = self.draw(budget)
            if drawn is not None and (key := case_key(drawn.job.case)) not in self._seen:
                self._seen.add(key)
                misses = 0
                yield drawn
            else:
                misses += 1

    def draw(self, budget: int, kept: Groups | None = None) -> Drawn | None:
        """A case of about `budget` elements, with the `kept` groups of choices as they are."""

        def make(draw: engine.Draw) -> tuple[Job, Groups]:
            choices = RecordedChoices(Aim.draw(Random(draw(_SEEDS)), budget), kept)
            try:
                return self.maker.make(choices, draw, max(4 * budget, LARGE)), choices.used
            except OverBudget:
                self.dropped["over budget"] += 1
                raise

        example = engine.example(make, self._random)
        if example is None:
            self.dropped["rejected"] += 1
            return None
        (job, groups), draws = example
        return Drawn(job, groups, draws[1:])  # without the seed, which the groups now stand for


def case_key(case: Case) -> int:
    """Equal for cases that differ only in their poison."""
    return hash((*map(_key, case.inputs.values()), *map(_key, case.outputs)))


def _key(value: Any) -> object:
    if isinstance(value, View):
        layout = value.layout  # by repr, because hash(-1) == hash(-2)
        return value.buffer, value.dtype, repr(layout), _key(value.fill)
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)
