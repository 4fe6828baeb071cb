"""Calls that differ from an earlier one in one aspect, as a cache keyed on too little needs."""

from collections.abc import Iterator
from dataclasses import replace

from kernelvet.generate.drawing import Drawn, Recipe
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import SMALL

_ATTRIBUTES = "attributes"
_ASPECTS = ("layout", "fill", "dtype", "extents", "drawn")  # prefixes of groups of choices


def aspects_of(recipe: Recipe) -> list[str]:
    """Each operand's layout and values, a dtype, the extents, and the op's own attributes."""
    groups = [name for name in recipe.groups if name.startswith(_ASPECTS)]
    return groups + [_ATTRIBUTES] * bool(recipe.draws)


def varied(generator: CallGenerator, recipe: Recipe, aspect: str, budget: int) -> Drawn | None:
    """With that group proposed afresh or with one of its choices moved, or with new attributes."""
    random = generator.random
    groups = {name: dict(group) for name, group in recipe.groups.items()}
    if aspect not in groups:
        return generator.draw(budget, groups)
    if groups[aspect] and random.random() < 0.5:
        group = groups[aspect]
        key = random.choice(list(group))
        group[key] = max(0, random.choice((group[key] + 1, group[key] - 1, group[key] // 2, 0)))
    else:
        del groups[aspect]
    return generator.remake(replace(recipe, groups=groups), budget)


def follow_ups(generator: CallGenerator, first: Drawn, most: int) -> Iterator[Drawn]:
    """The same call again, and then up to `most` variants of it."""
    yield first
    aspects = aspects_of(first.recipe)
    generator.random.shuffle(aspects)
    for aspect in (aspects * 3 * most)[: 3 * most]:
        variant = varied(generator, first.recipe, aspect, min(max(first.job.call.size, 16), SMALL))
        if variant and generator.is_new(variant.job.call):
            yield variant
            if not (most := most - 1):
                return
