"""The cases of a fuzz run: fresh ones, mutations of the corpus, and more layouts of each."""

from collections.abc import Iterator
from dataclasses import replace

from kernelvet.generate.drawing import POISONS, Drawn, Recipe
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import Plan
from kernelvet.generate.traits import LARGE, MEDIUM, SMALL, TINY
from kernelvet.generate.variants import aspects_of, varied
from kernelvet.model.case import Operand
from kernelvet.strategies.choices import RecordedChoices

_MUTATION_SHARE = 0.5
# One draw and one reference result serve this many more layouts, by the case's size.
_MORE_LAYOUTS = ((SMALL, 15), (MEDIUM, 3), (LARGE, 1))
_DEBUG_BUILD_EVERY = 4  # of those layouts; it costs as much as another case


def steered_calls(plan: Plan, corpus: list[Recipe]) -> Iterator[Drawn]:
    """The stored corpus first. The caller may add to `corpus` at any time."""
    generator, random = plan.generator, plan.generator.random
    for recipe in list(corpus):
        if (drawn := generator.remake(recipe)) and generator.is_new(drawn.job.call):
            yield plan.with_work_limit(drawn, 0)
    for number, fresh in enumerate(plan):
        batch = [fresh]
        if corpus and random.random() < _MUTATION_SHARE:
            recipe, budget = random.choice(corpus), random.choice((TINY, SMALL, SMALL, MEDIUM))
            mutant = varied(generator, recipe, random.choice(aspects_of(recipe) or [""]), budget)
            if mutant and generator.is_new(mutant.job.call):
                batch.append(plan.with_work_limit(mutant, number))
        for drawn in batch:
            yield drawn
            yield from _other_layouts(generator, drawn)


def _other_layouts(generator: CallGenerator, drawn: Drawn) -> Iterator[Drawn]:
    job, call, slots = drawn.job, drawn.job.call, drawn.slots
    views = list(call.views())
    size = call.size
    aliased = len({view.buffer for view in views}) < len(views)
    if job.expectation.refusal or aliased or call.is_empty:
        return
    # Where elements share memory, their values depend on the layout.
    spaces = {
        view.buffer: replace(slots[view.buffer].space, may_overlap=False)
        for view in views
        if view.layout.is_nested()
    }
    for turn in range(next((count for most, count in _MORE_LAYOUTS if size <= most), 0)):
        bias = generator.bias(generator.random, size)
        # A case with huge strides costs several ordinary ones.
        choices = RecordedChoices(replace(bias, far=False) if turn and bias.far else bias)

        def moved(view: Operand, choices: RecordedChoices = choices) -> Operand:
            if view.buffer not in spaces:
                return view
            slot = slots[view.buffer]
            layout = spaces[view.buffer].draw(choices, slot.group, slot.axes)
            return Operand(view.buffer, view.dtype, layout, view.fill)

        poison = generator.random.randrange(len(POISONS))
        operands = {n: moved(x) for n, x in (call.tensors | call.named_outputs()).items()}
        other = replace(call.with_operands(operands), poison=POISONS[poison])
        if generator.is_new(other):
            groups = {**drawn.recipe.groups, **choices.used, "poison": {"byte": poison}}
            recipe = Recipe(groups, drawn.recipe.draws)
            skips = turn % _DEBUG_BUILD_EVERY > 0
            sibling = replace(job, call=other, skips_debug_build=skips)
            yield Drawn(sibling, recipe, slots, drawn.extents)
