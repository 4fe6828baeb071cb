"""Extents and shapes, aimed at the sizes where kernels break, inside a budget of elements."""

import bisect
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random

from hypothesis import strategies as st

from kernelvet.model.spec import ELLIPSIS, UNBOUNDED, allowed_extents, extent_of, names_in
from kernelvet.strategies.choices import GRID_LIMIT, Bias, Choices, Group
from kernelvet.strategies.given import from_choices, redrawn
from kernelvet.strategies.redrawing import redraw_shape

MAX_RANK = 9
ANY_EXTENT = range(UNBOUNDED)

_RANK_WEIGHTS = (3, 13, 22, 18, 14, 10, 6, 5, 4, 5)
_ROUND_SIZES = (4, 8, 16, 32, 64, 128, 256, 1024)
_EMPTY_SHARE = 0.04
_EQUAL_SHARE = 0.1  # square matrices and images have paths of their own
# A matrix product's three extents may multiply to this many budgets, as no tensor holds them all.
_WORK_PER_ELEMENT = 32


@dataclass(frozen=True)
class Extents:
    """The extents that were drawn for one call."""

    named: dict[str, int]
    ellipsis: dict[str, int]  # the axes that ... stands for, by slot

    def axes(self, pattern: Sequence[int | str]) -> dict[str, int]:
        """A pattern's extents, each under a label that outlasts the removal of other axes."""
        axes: dict[str, int] = {}
        for position, word in enumerate(pattern):
            if word == ELLIPSIS:
                axes |= self.ellipsis
            else:
                axes[str(position)] = extent_of(word, self.named)
        return axes


@dataclass(frozen=True)
class ExtentSpace:
    """The extents that some shape patterns leave open."""

    patterns: Sequence[Sequence[int | str]]
    bounds: Mapping[str, Sequence[int]]  # those of ELLIPSIS hold for each of its axes
    ranks: range | None = None  # of the ellipsis

    @cached_property
    def _names(self) -> list[str]:
        words = [name for pattern in self.patterns for name in names_in(pattern)]
        return [name for name in dict.fromkeys([*words, *self.bounds]) if name != ELLIPSIS]

    @cached_property
    def _ranks(self) -> range:
        beside = [len(pattern) - 1 for pattern in self.patterns if ELLIPSIS in pattern]
        return self.ranks or range(max(MAX_RANK - max(beside), 0) + 1 if beside else 1)

    @cached_property
    def _slots(self) -> list[str]:
        return [f"{ELLIPSIS}{slot}" for slot in range(self._ranks[-1])]

    def _allowed(self, name: str) -> Sequence[int]:
        return self.bounds.get(ELLIPSIS if name.startswith(ELLIPSIS) else name, ANY_EXTENT)

    def _positive(self, name: str) -> Sequence[int]:
        allowed = self._allowed(name)
        return allowed if allowed[0] or len(allowed) == 1 else allowed[1:]

    def draw(self, choices: Choices, name: str) -> Extents:
        group = choices.group(name, self._propose)

        def extent(name: str) -> int:
            if group[f"{name} empty"] and 0 in self._allowed(name):
                return 0
            positive = self._positive(name)
            return positive[min(group[name], len(positive) - 1)]

        slots = [
            s for n, s in enumerate(self._slots) if n < self._ranks[0] or group[f"{s} present"]
        ]
        return Extents({n: extent(n) for n in self._names}, {s: extent(s) for s in slots})

    def _propose(self, bias: Bias) -> Group:
        if pinned := {name: extent for name, extent in bias.pinned if name in self._names}:
            narrowed = replace(self, bounds={**self.bounds, **{n: (e,) for n, e in pinned.items()}})
            group = narrowed._propose(replace(bias, pinned=()))
            group = {key: n for key, n in group.items() if not key.endswith(" empty")}
            for name, extent in pinned.items():
                group[name] = _position(self._positive(name), extent)
                group[f"{name} empty"] = extent == 0
            return group
        random = bias.random
        weights = [_RANK_WEIGHTS[min(rank, MAX_RANK)] for rank in self._ranks]
        rank = random.choices(self._ranks, weights)[0]
        if bias.crowded:
            fitting = bias.budget.bit_length() - 1 - len(self._names)
            rank = max(self._ranks[0], min(self._ranks[-1], fitting))
        slots = self._slots[:rank]
        group = {f"{slot} present": 1 for slot in slots[self._ranks[0] :]}
        names = self._names + slots
        random.shuffle(names)
        extents = {name: self._positive(name)[0] or 1 for name in names}
        products = self._products(slots, extents, bias.budget)
        if bias.crowded and 2 ** len(names) <= bias.budget:  # leaves each axis room for two
            extents |= {n: 2 for n in names if extents[n] == 1 and 2 in self._allowed(n)}
        uneven = not (bias.crowded or bias.tidy) and random.random() < 0.6
        for position, name in enumerate(names):
            positive = self._positive(name)
            room = min(_room(name, *product, extents) for product in products if name in product[0])
            if not any(name in held for held, _ in products[1:]):  # only a function sees it
                room = min(room, max(bias.budget, 4 * extents[name]))
            room = max(1, min(room, positive[-1]))
            compared = [constant for constant in bias.constants if 1 < constant <= room]
            earlier = [extents[other] for other in names[:position] if extents[other] <= room]
            if not (bias.lopsided and position == 0):
                sharing = sum(other in names[position:] for other in _widest(name, products))
                share = random.uniform(0.3, 2) if uneven and sharing > 1 else 1
                room = min(room, round(room ** (share / sharing) * random.uniform(0.8, 1.6)))
            if compared and random.random() < 0.5:
                wanted = random.choice(compared[-1 - random.randrange(len(compared)) :])
                wanted += random.choice((-1, 0, 0, 0, 1))
            elif earlier and random.random() < _EQUAL_SHARE:
                wanted = random.choice(earlier)
            else:
                wanted = _near_an_edge(random, room, bias.tidy)
            if not isinstance(positive, range) and random.random() < 0.7:  # each has its own path
                wanted = random.choice([n for n in positive if n <= bias.budget] or positive[:1])
            wanted = max(wanted, extents[name])
            group[name] = _position(positive, wanted)
            extents[name] = positive[group[name]] or 1
        if names and random.random() < _EMPTY_SHARE:
            group[f"{names[0]} empty"] = 1
        return group

    def _products(
        self, slots: list[str], least: dict[str, int], budget: int
    ) -> list[tuple[Counter[str], int]]:
        """Sets of names, each with the most that its extents may multiply to."""
        products = [(Counter(least.keys()), budget * _WORK_PER_ELEMENT)]
        for pattern in self.patterns:
            ones = dict.fromkeys(names_in(pattern), 1)
            names = [name for name in names_in(pattern) if name != ELLIPSIS]
            fixed = math.prod(extent_of(word, ones) or 1 for word in pattern)
            products.append((Counter(names + slots * (ELLIPSIS in pattern)), budget // fixed))
        # Where the lower bounds alone pass the budget, extents must still vary.
        return [
            (names, max(most, 4 * math.prod(least[n] ** k for n, k in names.items())))
            for names, most in products
        ]


def _position(allowed: Sequence[int], wanted: int) -> int:
    """Of the greatest extent that is not above the one wanted, or of the least."""
    if isinstance(allowed, range):
        return min(max(wanted - allowed[0], 0) // allowed.step, len(allowed) - 1)
    return max(bisect.bisect(allowed, wanted) - 1, 0)


def _room(name: str, names: Counter[str], most: int, extents: dict[str, int]) -> int:
    others = math.prod(extents[n] ** power for n, power in names.items() if n != name)
    return int((most // others) ** (1 / names[name]))


def _widest(name: str, products: list[tuple[Counter[str], int]]) -> Counter[str]:
    """The names that share a tensor with this one; all names, where no tensor has it."""
    holding = [names for names, _ in products[1:] if name in names]
    return max(holding, key=len, default=products[0][0])


def _near_an_edge(random: Random, room: int, tidy: bool) -> int:
    """An extent of at most `room`."""
    kind = random.random()
    if kind < 0.1:
        return min(room, random.choice((1, 1, 2, 3)))
    if (kind < 0.2 and not tidy) or room < 4:
        return room
    if room > GRID_LIMIT and kind < 0.8:
        edge = max(GRID_LIMIT, 1 << (room - 1).bit_length() - random.choice((1, 1, 2)))
        return edge + random.choice((0, 1, 1, random.randint(0, room - edge)))
    if kind < 0.5 and not tidy:
        return random.randint(1, room)
    unit = random.choice([size for size in _ROUND_SIZES if size <= room][-4:])
    multiple = random.choice((room // unit, random.randint(1, room // unit)))
    return min(room, unit * multiple + (0 if tidy else random.choice((-1, 0, 1, 1))))


def extents(low: int = 0, high: int | None = None) -> st.SearchStrategy[int]:
    """Extents from `low` to `high` inclusive. Shrinks towards the least positive one."""
    space = ExtentSpace([["n"]], {"n": (allowed := allowed_extents("extents()", (low, high)))})
    drawn = from_choices(lambda choices, name: space.draw(choices, name).named["n"])
    return redrawn(drawn, lambda n: redraw_shape(allowed, range(1, 2), (n,))[0])


def shapes(
    min_rank: int = 0, max_rank: int = MAX_RANK, min_extent: int = 0, max_extent: int | None = None
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes, a few of them empty if `min_extent` is 0. Shrinks to fewer and shorter axes."""
    if not 0 <= min_rank <= max_rank:
        raise ValueError(f"min_rank={min_rank} must be from 0 to max_rank={max_rank}")
    bounds = {ELLIPSIS: allowed_extents("shapes()", (min_extent, max_extent))}
    space = ExtentSpace([[ELLIPSIS]], bounds, ranks := range(min_rank, max_rank + 1))
    drawn = from_choices(lambda choices, name: tuple(space.draw(choices, name).ellipsis.values()))
    return redrawn(drawn, partial(redraw_shape, bounds[ELLIPSIS], ranks))
