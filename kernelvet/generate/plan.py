"""The order of a search's calls. It depends on the seed and on counts, and never on the clock."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from hypothesis import reject

from kernelvet.generate import traits
from kernelvet.generate.drawing import MOST_ELEMENTS, Drawn
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import HUGE, HUGE_ON_A_GPU, LARGE, MEDIUM, SMALL, TINY
from kernelvet.generate.variants import follow_ups
from kernelvet.model.case import Operand
from kernelvet.model.job import Status
from kernelvet.strategies.choices import Groups

# Every stretch of cases has each size in its share, so that no seed is unlucky.
_CYCLE = (TINY, SMALL, TINY, MEDIUM, SMALL, TINY, SMALL, MEDIUM, TINY, LARGE)
_WARM_UP = 20  # tiny cases first: most faults show on them, and they shrink soonest
_BEFORE_RARE_KINDS, _BEFORE_HUGE_CASES = 60, 90
_HUGE_EVERY, _FOLLOWED_EVERY = 1000, 40
_HUGE_SEASON = 3000
_GIVE_UP_AFTER = 1000  # draws in a row that gave nothing new
_MORE_HUGE_TRIES = 5
_TRIES = 40  # for one trait
_EXAMPLE_TRIES = 3
_FAR_CALLS = 40
_MOST_COMBINED_ELEMENTS = 2**26
_VARIANTS_OF_A_FIRST_CALL = 6
_FREELY_COMPILING, _FRESH_SHARE, _SHAPES_KEPT = 30, 0.1, 64
_COMPILED_IN = ("extents", "autotuner")  # groups of choices

# Limits on the emulator's work for one call, in its units of about a nanosecond.
_USUAL_WORK, _WORK_AN_ELEMENT = 2 * 10**7, 200
_RARELY_MORE, _RARELY_EVERY = 12, 11  # a block for each of many short rows takes long
_PLANNED_WORK, _TINY_WORK, _LISTED_WORK = 5 * 10**8, 2 * 10**10, 10**11

NEW_PROCESS = "calls: the first calls in a new process"


class Plan:
    """Random calls, and early among them one of each kind that chance has not yet brought."""

    def __init__(self, generator: CallGenerator) -> None:
        self.generator = generator
        self._listed = traits.listed_extents(generator.op)
        self.promised = [*traits.declared_dtypes(generator.op), *self._listed]
        self.promised += [generator.op.example.trait] if generator.op.example else []
        self.undrawable: dict[str, Status] = {}  # promised traits, and why no call has them
        self.is_drawn = False  # whether only random calls are left
        self.tiny_work = 0  # what a tiny call usually costs, which a heavy op needs to be allowed
        self.reached: set[str] = set()  # the traits of the calls that the search has compared
        self.compiling_calls = 0  # that have had to compile a kernel
        self._shapes: dict[int, deque[Groups]] = defaultdict(lambda: deque(maxlen=_SHAPES_KEPT))
        self._number = self._misses = 0

    def __iter__(self) -> Iterator[Drawn]:
        """Ends only if the op has no more distinct calls."""
        yield from self._random(_BEFORE_RARE_KINDS)
        for trait in (*traits.declared_dtypes(self.generator.op), *traits.LAYOUTS):
            if trait not in self.reached and (drawn := self._with_trait(trait)):
                yield self._noted(drawn, _TINY_WORK)
        yield from self._example_calls()
        yield from self._far_calls()
        yield from self._random(_BEFORE_HUGE_CASES)
        for budget, lopsided in ((LARGE, False), (LARGE, True), (HUGE, False), (HUGE, True)):
            yield from self._filling(budget, lopsided=lopsided)
        if self.generator.on_gpu:
            yield from self._filling(HUGE_ON_A_GPU)
        yield from self._listed_calls()
        self.is_drawn = True
        yield from self._random(2 * _BEFORE_HUGE_CASES)  # until their verdicts are in
        for _ in range(_MORE_HUGE_TRIES):  # another shape may need far fewer threads
            yield from self._random(_BEFORE_HUGE_CASES)
            if traits.size_trait(HUGE) not in self.reached:
                yield from self._filling(HUGE, lopsided=True)
        yield from self._random(None)

    def first_call_sequences(self) -> Iterator[list[Drawn]]:
        """Sequences for a new process each: a call that a cache might specialise on, and others."""
        special = [self._with_trait(trait) for trait in traits.LAYOUTS[1:4]]
        special += [self.generator.draw(1), self.generator.draw(SMALL, dense=True, tidy=True)]
        special += [self.generator.draw(TINY), self.generator.draw(SMALL)]
        for first in filter(None, special):
            later = follow_ups(self.generator, first, _VARIANTS_OF_A_FIRST_CALL)
            calls = [first, *(drawn.with_job(may_specialise=False) for drawn in later)]
            yield [self._noted(drawn, _PLANNED_WORK, NEW_PROCESS) for drawn in calls]

    def with_work_limit(self, drawn: Drawn, number: int) -> Drawn:
        usual = max(_USUAL_WORK, 8 * self.tiny_work)
        usual *= _RARELY_MORE if number % _RARELY_EVERY == 0 else 1
        return drawn.with_job(work_limit=usual + _WORK_AN_ELEMENT * drawn.job.call.size)

    def _random(self, count: int | None) -> Iterator[Drawn]:
        generator = self.generator
        for _ in itertools.count() if count is None else range(count):
            if self._misses >= _GIVE_UP_AFTER:
                return
            budget = self._size_of(number := self._number)
            self._number += 1
            drawn = self._draw(budget)
            if drawn is None or not generator.is_new(drawn.job.call):
                self._misses += 1
                continue
            if not drawn.job.call.is_empty:  # an op may take no other
                self._misses = 0
            drawn = (
                drawn.with_job(work_limit=_TINY_WORK)
                if budget == TINY
                else self.with_work_limit(drawn, number)
            )
            yield self._noted(drawn, drawn.job.work_limit)
            if number % _FOLLOWED_EVERY == 1:
                yield from (
                    self.with_work_limit(each, 0) for each in follow_ups(generator, drawn, 1)
                )

    def _draw(self, budget: int) -> Drawn | None:
        """Where each new shape is compiled anew, most calls repeat an earlier call's shape."""
        random, earlier = self.generator.random, self._shapes[budget]
        is_costly = self.compiling_calls > _FREELY_COMPILING + _FRESH_SHARE * self._number
        if is_costly and earlier and random.random() > _FRESH_SHARE:
            return self.generator.draw(budget, random.choice(earlier))
        # Whoever gives only an example should hear of a gross fault before a loss of precision.
        is_early = self._number <= _WARM_UP and self.generator.op.example is not None
        if drawn := self.generator.draw(budget, well_conditioned=is_early):
            earlier.append({n: g for n, g in drawn.recipe.groups.items() if n in _COMPILED_IN})
        return drawn

    def _size_of(self, number: int) -> int:
        """The budget of this draw."""
        if number < _WARM_UP:
            return TINY
        # A huge case costs as much as a thousand others, so a long search thins them out.
        if number % (10 * _HUGE_SEASON) < _HUGE_SEASON and number % _HUGE_EVERY == _HUGE_EVERY - 1:
            return HUGE_ON_A_GPU if self.generator.on_gpu and number % 2000 > 1000 else HUGE
        return _CYCLE[number % len(_CYCLE)]

    def _noted(self, drawn: Drawn, work_limit: float, *more: str) -> Drawn:
        found = traits.operand_traits(drawn.job.call.views())
        if self._listed:
            extents = drawn.extents.items()
            found.update(t for t, pinned in self._listed.items() if pinned.items() <= extents)
        return replace(drawn.with_job(work_limit=work_limit), traits=frozenset((*found, *more)))

    def _first(
        self, budget: int, is_wanted: Callable[[Sequence[Operand]], bool], **overrides: Any
    ) -> Drawn | None:
        def admit(inputs: Sequence[Operand]) -> None:
            if not is_wanted(inputs):
                reject()

        draws = (self.generator.draw(budget, admit=admit, **overrides) for _ in range(_TRIES))
        return next((d for d in draws if d and self.generator.is_new(d.job.call)), None)

    def _with_trait(self, trait: str) -> Drawn | None:
        overrides = {"far": "span" in trait, "dense": False, "permuted": False, "plain_share": 0.1}
        return self._first(TINY, lambda inputs: trait in traits.operand_traits(inputs), **overrides)

    def _filling(self, budget: int, **overrides: Any) -> Iterator[Drawn]:
        """A call that uses most of its budget, if the op's bounds allow one."""
        drawn = self._first(budget, lambda inputs: _largest(inputs) > budget // 2, **overrides)
        if drawn:
            yield self._noted(drawn, _PLANNED_WORK + _WORK_AN_ELEMENT * budget)

    def _far_calls(self) -> Iterator[Drawn]:
        """With many axes that cannot be merged, so that each of a kernel's indices goes far."""
        overrides = {"far": True, "crowded": True, "lopsided": False, "dense": False}
        may_go_far = self.generator.op.index_bits > 32 and not self.generator.on_gpu
        for _ in range(_FAR_CALLS * may_go_far):
            if not (drawn := self._first(SMALL, _has_many_far_axes, **overrides)):
                return
            yield self._noted(drawn, _TINY_WORK)

    def _example_calls(self) -> Iterator[Drawn]:
        if example := self.generator.op.example:
            drawn = [
                at_example_shape(self.generator, {"direction": {"backward": n}}) for n in range(2)
            ]
            for each in filter(None, drawn[: 1 + (self.generator.op.backward is not None)]):
                yield self._noted(each, each.job.work_limit, example.trait)
            if not any(drawn):
                is_large = example.elements > HUGE
                self.undrawable[example.trait] = Status.TOO_LARGE if is_large else Status.DECLINED

    def _listed_calls(self) -> Iterator[Drawn]:
        """A call for each listed extent, and combination of them, that has not run yet."""
        for trait, pinned in self._listed.items():
            if trait not in self.reached:
                yield from self._pinned(trait, pinned)

    def _pinned(self, trait: str, pinned: dict[str, int]) -> Iterator[Drawn]:
        most = _MOST_COMBINED_ELEMENTS if len(pinned) > 1 else MOST_ELEMENTS
        sizes = []

        def fits(inputs: Sequence[Operand]) -> bool:
            sizes.append(_largest(inputs))
            return sizes[-1] <= most

        # The other dims are at their least, or a long one could make the call several times larger.
        least = {n: next(filter(None, allowed), 0) for n, allowed in self.generator.op.dims.items()}
        extents = tuple((least | pinned).items())
        if drawn := self._first(1, fits, pinned=extents, dense=True, far=False):
            yield self._noted(drawn, _LISTED_WORK)
        else:
            is_too_large = min(sizes, default=most + 1) > most
            self.undrawable[trait] = Status.TOO_LARGE if is_too_large else Status.DECLINED


def at_example_shape(generator: CallGenerator, kept: Groups) -> Drawn | None:
    """A call with the extents of the op's example, unless that is too large."""
    example = generator.op.example
    if example is None or example.elements > HUGE:
        return None
    overrides: dict[str, Any] = {
        "pinned": tuple(example.extents.items()),
        "dense": True,
        "permuted": False,
        "far": False,
    }
    draws = (generator.draw(HUGE, kept, **overrides) for _ in range(_EXAMPLE_TRIES))
    drawn = next(filter(None, draws), None)
    return drawn and drawn.with_job(work_limit=_TINY_WORK)


def _has_many_far_axes(inputs: Sequence[Operand]) -> bool:
    layouts = (operand.layout for operand in inputs)
    return any(x.span > 2**31 and sum(n > 1 for n in x.shape) > 2 for x in layouts)


def _largest(inputs: Sequence[Operand]) -> int:
    return max((operand.layout.size for operand in inputs), default=0)
