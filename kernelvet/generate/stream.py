"""An endless, seeded stream of distinct cases, from tiny to large."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kernelvet.generate.drawing import CaseMaker, Drawn, OverBudget
from kernelvet.model.case import Call, Operand
from kernelvet.strategies import engine
from kernelvet.strategies.choices import FAR_BUDGET, Bias, Groups, RecordedChoices

TINY, SMALL, MEDIUM = FAR_BUDGET, 1100, 17_000
LARGE = 140_000  # room for two past 65,535, the limit of a grid's y and z
HUGE = 4_400_000  # the same for tiles of 32
HUGE_ON_A_GPU = 2**25 + 2**20  # more blocks than run at once, and past float32's integers

# Every stretch of cases has each size in its share, so that no seed is unlucky.
_CYCLE = (TINY, SMALL, TINY, MEDIUM, SMALL, TINY, SMALL, MEDIUM, TINY, LARGE)
_WARM_UP = 20  # tiny cases first: most faults show on them, and they shrink soonest
_EARLY_DRY_EVERY = 10  # so that even the shortest search has tried each axis at a huge extent
_DRY_EVERY, _HUGE_EVERY, _HUGE_ON_A_GPU_EVERY = 100, 500, 1000
_HUGE_SEASON = 3000
_FIRST_FAR_ON_A_GPU, _FAR_ON_A_GPU_EVERY = 30, 40
_USUAL_THREADS, _RARE_THREADS, _RARE_THREADS_EVERY = 2**16, 2**20, 11
_SLOW_LARGE_SECONDS = 0.1  # a reference this slow on large cases is spared the huge ones
_GIVE_UP_AFTER = 1000  # draws in a row that gave nothing new
_MOST_REMEMBERED = 2**15
_SEEDS = st.binary(min_size=8, max_size=8)


class CaseStream:
    def __init__(self, maker: CaseMaker, seed: int, on_gpu: bool = False) -> None:
        self.maker = maker
        self.random = Random(seed)
        self.dropped: Counter[str] = Counter()
        self.constants: tuple[int, ...] = ()  # extents and strides to aim some cases at
        self._on_gpu = on_gpu
        self._seen: set[int] = set()
        self._far_aims = 0
        self._large_draws, self._large_seconds = 0, 0.0

    def __iter__(self) -> Iterator[Drawn]:
        """Ends only if the op has no more distinct cases."""
        misses = number = 0
        while misses < _GIVE_UP_AFTER:
            budget, dry = self._size_of(number)
            number += 1
            started = time.process_time()
            drawn = self.draw(budget, dry=dry)
            if budget == LARGE:
                self._large_draws += 1
                self._large_seconds += time.process_time() - started
            if drawn is not None and self.is_new(drawn.job.call):
                misses = 0
                yield drawn if budget == TINY else rationed(drawn, number)
            else:
                misses += 1

    def _size_of(self, number: int) -> tuple[int, bool]:
        """The budget of this draw, and whether it is a dry run."""
        if number < _WARM_UP:
            return TINY, False
        # A huge case costs as much as a thousand others, so a long search thins them out.
        in_season = number % (10 * _HUGE_SEASON) < _HUGE_SEASON
        if in_season and self._large_seconds < _SLOW_LARGE_SECONDS * self._large_draws:
            if self._on_gpu and number % _HUGE_ON_A_GPU_EVERY == _HUGE_ON_A_GPU_EVERY // 2:
                return HUGE_ON_A_GPU, False
            if number % _HUGE_EVERY == _HUGE_EVERY // 2 + 2:
                return HUGE, False
            dry_every = _EARLY_DRY_EVERY if number < 200 else _DRY_EVERY
            if number % dry_every == 5 and not self.maker.op.framework:
                return HUGE, True
        return _CYCLE[number % len(_CYCLE)], False

    def is_new(self, case: Call) -> bool:
        if len(self._seen) == _MOST_REMEMBERED:  # memory stays flat through a long night
            self._seen.clear()
        known = len(self._seen)
        self._seen.add(case_key(case))
        return len(self._seen) > known

    def bias(self, random: Random, budget: int) -> Bias:
        bias = Bias.draw(random, budget, self.constants)
        if bias.far and self._on_gpu:
            # The driver takes milliseconds to map each far run, and one lock serves all processes.
            self._far_aims += 1
            if self._far_aims > _FIRST_FAR_ON_A_GPU and self._far_aims % _FAR_ON_A_GPU_EVERY:
                return replace(bias, far=False)
        return bias

    def draw(self, budget: int, kept: Groups | None = None, dry: bool = False) -> Drawn | None:
        """A case of about `budget` elements, with the `kept` groups of choices as they are."""

        def make(draw: engine.Draw) -> Drawn:
            bias = self.bias(Random(draw(_SEEDS)), budget)
            if dry and budget == HUGE:
                bias = replace(bias, lopsided=True)
            try:
                most_elements = max(min(4 * budget, budget + HUGE), LARGE)
                return self.maker.make(RecordedChoices(bias, kept), draw, most_elements, dry)
            except OverBudget:
                self.dropped["over budget"] += 1
                raise

        example = engine.example(make, self.random)
        if example is None:
            self.dropped["rejected by a strategy or by the reference"] += 1
            return None
        drawn, draws = example
        return replace(drawn, draws=draws[1:])  # without the seed, which the groups now stand for


def rationed(drawn: Drawn, number: int) -> Drawn:
    """A block for each of many short rows takes seconds to emulate, so only some cases may."""
    threads = _RARE_THREADS if number % _RARE_THREADS_EVERY == 0 else _USUAL_THREADS
    limit = max(threads, min(2 * drawn.job.call.size, HUGE))
    return replace(drawn, job=replace(drawn.job, thread_limit=limit))


def case_key(case: Call) -> int:
    """Equal for cases that differ only in their poison."""
    return hash(
        (
            *map(_key, case.inputs.values()),
            *map(_key, (*case.outputs, *case.grad_outputs, *case.forward_outputs)),
        )
    )


def _key(value: Any) -> object:
    if isinstance(value, Operand):
        layout = value.layout  # by repr, because hash(-1) == hash(-2)
        return value.buffer, value.dtype, repr(layout), _key(value.fill)
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)
