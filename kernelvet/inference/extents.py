"""Which of an example's extents are free, and which are tied, as its reference shows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import TypeAlias

from kernelvet.inference.trials import Point, Trials, Variable, are_equal, moved
from kernelvet.model.dtypes import is_inexact

Group: TypeAlias = tuple[Variable, ...]  # variables that are always equal

_MOST_SUBSETS = 300  # tried for one class of equal extents
_LEAST_VARIED_SETTING = 8


@dataclass
class Shapes:
    """A word of a shape pattern for each variable, and the dims that those words name."""

    words: dict[Variable, int | str]
    least: dict[str, int] = field(default_factory=dict)
    example: dict[str, int] = field(default_factory=dict)
    pinned: dict[int, str] = field(
        default_factory=dict
    )  # an extent, and the argument that fixes it

    def new_dim(self, example: int, least: int = 1) -> str:
        rounds, letter = divmod(len(self.least), len(ascii_lowercase))
        name = ascii_lowercase[letter] + str(rounds or "")
        self.least[name], self.example[name] = min(least, example), example
        return name

    def assign(self, group: Sequence[Variable], word: str) -> None:
        self.words |= dict.fromkeys(group, word)

    def pattern(self, name: str) -> tuple[int | str, ...]:
        return tuple(w for (n, axis), w in self.words.items() if n == name and axis is not None)


def infer_shapes(trials: Trials) -> Shapes:
    shapes = Shapes(dict(trials.example))
    classes = []
    for members in trials.classes:
        if name := _pinning_argument(trials, members):
            shapes.pinned[trials.example[members[0]]] = name
        else:
            classes.append(members)
    if trials.run is None:
        for members in classes:
            is_related = any(_may_be_related(trials, members, other) for other in trials.classes)
            if _may_vary(trials, tuple(members)) and not is_related:
                shapes.assign(members, shapes.new_dim(trials.example[members[0]]))
        return shapes
    order = list(trials.example)
    groups = [group for members in classes for group in _split(trials, members)]
    stuck = []
    for group in sorted(groups, key=lambda group: order.index(group[0])):
        # One that cannot shrink may be longer than its use, which another extent gives.
        if _takes_steps(trials, group, 1) and _takes_steps(trials, group, -1):
            shapes.assign(group, _new_dim(trials, shapes, group, 1))
        else:
            stuck.append(group)
    stuck.sort(key=lambda group: trials.example[group[0]])
    while stuck:
        group, *stuck = stuck
        tied = _tie_to(trials, shapes, group, stuck)
        stuck = [other for other in stuck if other not in tied]
        if not tied and (step := _least_step(trials, group)):
            shapes.assign(group, f"{step}*" * (step > 1) + _new_dim(trials, shapes, group, step))
    return shapes


def _pinning_argument(trials: Trials, members: list[Variable]) -> str | None:
    """One that only the kernel reads, such as a count or a workspace, may be tied to it."""
    counts = [n for n, x in trials.inputs.items() if type(x) is int and x > 1]
    for name, axis in members:
        if axis is None:
            suspects = [name]
        else:
            tensor = trials.tensors[name]
            suspects = [n for n in counts if trials.inputs[n] == math.prod(tensor.shape)]
            if is_inexact(tensor.dtype) and trials.run and name not in trials.outputs:
                suspects.append(name)
        if ignored := next(filter(trials.is_ignored, suspects), None):
            return ignored
    return None


def _may_be_related(trials: Trials, ones: list[Variable], others: list[Variable]) -> bool:
    """With no reference to ask: whether they are in no tensor together, and one gives the other."""
    less, more = sorted((trials.example[ones[0]], trials.example[others[0]]))
    are_apart = {name for name, _ in ones}.isdisjoint(name for name, _ in others)
    return are_apart and (more % less == 0 or more == less + 1)


def _doubles(trials: Trials, group: Sequence[Variable]) -> bool:
    return trials.works(moved(trials.base, group, 2 * trials.base[group[0]]))


def _axes(variables: Sequence[Variable]) -> list[Variable]:
    return [variable for variable in variables if variable[1] is not None]


def _split(trials: Trials, members: list[Variable]) -> Iterator[Group]:
    """Into the least groups that can grow alone. An integer argument joins one only if it must."""

    def can_grow(rest: list[Variable]) -> bool:
        return not _axes(rest) or _doubles(trials, _axes(rest)) or _doubles(trials, rest)

    while _axes(members):
        # A table that may be longer than its use can grow alone, but its use then cannot.
        must_leave_growth = can_grow(members)
        sizes = range(1, len(members))
        subsets = (each for size in sizes for each in itertools.combinations(members, size))
        candidates = (*itertools.islice(subsets, _MOST_SUBSETS), tuple(_axes(members)))
        for group in filter(_axes, candidates):
            rest = [variable for variable in members if variable not in group]
            if any(_correspond(trials, one, other) for one in group for other in rest):
                continue
            if _doubles(trials, group) and (can_grow(rest) or not must_leave_growth):
                break
        else:
            group, rest = tuple(members), []
        group += tuple(variable for variable in rest if _is_sliced_to(trials, group, variable))
        if _may_vary(trials, group):
            yield group
        members = [variable for variable in rest if variable not in group]


def _is_sliced_to(trials: Trials, group: Group, count: Variable) -> bool:
    """Whether the reference takes `x[:count]`, which hides a count that is too large."""

    def matters(point: Point) -> bool:
        larger = moved(point, [count], 2 * point[count])
        return not are_equal(trials.results(point), trials.results(larger))

    longer = moved(trials.base, group, 2 * trials.base[count])
    return count[1] is None and not matters(trials.base) and matters(longer)


def _correspond(trials: Trials, one: Variable, other: Variable) -> bool:
    """Whether they are the same axis of tensors such as queries and keys, which kernels equate."""
    if one[1] is None or one[1] != other[1]:
        return False
    return len(trials.tensors[one[0]].shape) == len(trials.tensors[other[0]].shape) > 2


def _may_vary(trials: Trials, group: Group) -> bool:
    if len(_axes(group)) < len(group):  # a short one, such as a filter's width, is a setting
        return trials.example[group[0]] >= _LEAST_VARIED_SETTING
    return not any(trials.tensors[name].is_parameter for name, _ in group)  # its module knows it


def _takes_steps(trials: Trials, group: Group, step: int) -> bool:
    extent = trials.base[group[0]]
    return all(trials.works(moved(trials.base, group, n + step)) for n in (extent, 2 * extent))


def _least_step(trials: Trials, group: Group) -> int | None:
    common = math.gcd(trials.base[group[0]], trials.example[group[0]])
    steps = (step for step in range(1, common + 1) if common % step == 0)
    return next((step for step in steps if _takes_steps(trials, group, step)), None)


def _new_dim(trials: Trials, shapes: Shapes, group: Group, step: int) -> str:
    least = trials.base[group[0]] // step
    while least > 1:
        lower = least - 1 if least <= 16 else max(least // 2, 16)
        if not trials.works(moved(trials.base, group, lower * step)):
            break
        least = lower
    return shapes.new_dim(trials.example[group[0]] // step, least)


def _tie_to(trials: Trials, shapes: Shapes, group: Group, longer: list[Group]) -> list[Group]:
    """Gives `group` a dim, if it can move with some multiples of it, or with it plus one."""
    extent = trials.example[group[0]]
    terms = {other: divmod(trials.example[other[0]], extent) for other in longer}
    related = [other for other, term in terms.items() if not term[1] or term == (1, 1)]

    def at(n: int, others: Sequence[Group]) -> Point:
        point = moved(trials.base, group, n)
        for other in others:
            point = moved(point, other, terms[other][0] * n + terms[other][1])
        return point

    choices = [related, *([other] for other in related)] if related else []
    tied = next((each for each in choices if all(trials.works(at(n, each)) for n in (5, 6))), [])
    if not tied:
        return []
    name = shapes.new_dim(extent, next(n for n in (1, 2, 5) if trials.works(at(n, tied))))
    shapes.assign(group, name)
    for other in tied:
        factor, rest = terms[other]
        if rest:
            shapes.assign(other, f"{name}+1")
        elif trials.works(moved(at(5, tied), other, 5 * (factor + 1))):  # as grouped heads are
            shapes.assign(other, f"{shapes.new_dim(factor)}*{name}")
        else:
            shapes.assign(other, f"{factor}*{name}" if factor > 1 else name)
    return tied
