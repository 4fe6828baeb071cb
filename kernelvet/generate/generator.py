"""A seeded source of calls: fresh ones, and others made from the recipes of earlier ones."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st

from kernelvet.generate.accepted_extents import AcceptedExtents
from kernelvet.generate.drawing import CallMaker, Drawn, OverBudget, OverMemory, Recipe
from kernelvet.generate.traits import HUGE, LARGE
from kernelvet.model.case import Call, Operand
from kernelvet.model.job import Expectation
from kernelvet.model.op import Op
from kernelvet.strategies import engine
from kernelvet.strategies.choices import Bias, Groups, RecordedChoices

OVER_MEMORY = "too large for the reference"

_FIRST_FAR_ON_A_GPU, _FAR_ON_A_GPU_EVERY = 30, 40
_MOST_REMEMBERED = 2**15
_SEEDS = st.binary(min_size=8, max_size=8)


class CallGenerator:
    """All of one search's randomness, and its memory of the calls that it has made."""

    def __init__(self, op: Op, seed: int, on_gpu: bool = False) -> None:
        self.op, self.on_gpu = op, on_gpu
        self.maker = CallMaker(op, op.index_bits)
        self.random = Random(seed)
        self.dropped: Counter[str] = Counter()
        self.constants: tuple[int, ...] = ()  # extents and strides to lean some cases towards
        self.accepted = AcceptedExtents()
        self._seen: set[int] = set()
        self._serial = self._far_count = 0

    def is_new(self, call: Call) -> bool:
        if len(self._seen) == _MOST_REMEMBERED:  # memory stays flat through a long night
            self._seen.clear()
        known = len(self._seen)
        self._seen.add(call_key(call))
        if is_new := len(self._seen) > known:
            self._serial += 1
        return is_new

    def bias(self, random: Random, budget: int) -> Bias:
        bias = Bias.draw(random, budget, self.constants, self._serial)
        if bias.far and self.on_gpu:
            # The driver takes milliseconds to map each far run, and one lock serves all processes.
            self._far_count += 1
            if self._far_count > _FIRST_FAR_ON_A_GPU and self._far_count % _FAR_ON_A_GPU_EVERY:
                return replace(bias, far=False)
        return bias

    def draw(
        self,
        budget: int,
        kept: Groups | None = None,
        admit: Callable[[Sequence[Operand]], None] | None = None,
        partially: Callable[[Mapping[str, Any]], Expectation] | None = None,
        **overrides: Any,
    ) -> Drawn | None:
        """A call of about `budget` elements, with the `kept` groups of choices as they are.

        `admit` and `partially` are as for `CallMaker.make`. `overrides` sets fields of its bias.
        """

        def make(draw: engine.Draw) -> Drawn:
            bias = self.bias(Random(draw(_SEEDS)), budget)
            if pinned := self.accepted.pins(bias.random, budget):
                bias = replace(bias, pinned=pinned)
            choices = RecordedChoices(replace(bias, **overrides) if overrides else bias, kept)
            try:
                most_elements = max(min(4 * budget, budget + HUGE), LARGE)
                return self.maker.make(choices, draw, most_elements, admit, partially)
            except OverBudget:
                self.dropped["over budget"] += 1
                raise
            except OverMemory:
                self.dropped[OVER_MEMORY] += 1
                raise

        example = engine.example(make, self.random)
        if example is None:
            self.dropped["rejected by a strategy or by the reference"] += admit is None
            return None
        drawn, draws = example
        return drawn.with_draws(draws[1:])  # without the seed, which the groups now stand for

    def remake(self, recipe: Recipe, budget: int | None = None) -> Drawn | None:
        """With a budget, the groups that the recipe lacks are proposed afresh. Else they are 0."""
        bias = None if budget is None else self.bias(self.random, budget)
        choices = RecordedChoices(bias, recipe.groups)
        made = engine.replay(lambda draw: self.maker.make(choices, draw, HUGE), recipe.draws)
        return made and made.with_draws(recipe.draws)


def call_key(call: Call) -> int:
    """Equal for calls that differ only in their poison."""
    operands = (*call.inputs.values(), *call.outputs, *call.grad_outputs, *call.forward_outputs)
    return hash((*map(_key, operands), call.config, call.trial_runs))


def _key(value: Any) -> object:
    if isinstance(value, Operand):
        layout = value.layout
        strides = repr(layout.strides)  # because hash(-1) == hash(-2)
        return value.buffer, value.dtype, layout.shape, strides, layout.offset, _key(value.fill)
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)
