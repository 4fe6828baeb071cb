"""How shapes, layouts and slices are taken apart into integers, so that Hypothesis shrinks them.

Each function gives its proposal back until the shrinker has been at work. It gives a valid value
for any integers, and a simpler one for lower integers or for a list with an item deleted.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from kernelvet.strategies import engine

T = TypeVar("T")
U = TypeVar("U")

LARGEST_BUDGET = 2**17
_MOST_LEAD = 1024


def _integer(proposed: int, most: int = 2**64 - 1) -> int:
    return engine.draw_proposed(int(proposed), most)


def _flag(proposed: bool) -> bool:
    return bool(_integer(proposed, 1))


def _items(proposed: Iterable[T], blank: T, redraw: Callable[[T], U]) -> list[U]:
    """`blank` stands for any item past the proposal's, which a replayed list may have."""
    remaining = list(proposed)[::-1]
    redrawn: list[U] = []
    while True:
        with engine.span():
            if not _flag(bool(remaining)):
                return redrawn
            redrawn.append(redraw(remaining.pop() if remaining else blank))


def redraw_each(group: Counter[str]) -> Counter[str]:
    """For a small group, whose names hardly depend on the seed."""
    return Counter({name: _integer(number) for name, number in group.items()})


# What becomes of an axis. The first two multiply the next axis by its extent.
_MERGED, _SHORTEST, _KEPT, _EMPTY = range(4)


def redraw_shape(allowed: Sequence[int], ranks: range, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A list of axes, and a limit on their product.

    An axis can be merged into the next one, and the limit shortens the longest. Together they
    lead from (2, 17) to (33,), where no single axis could be deleted or shortened.
    """
    least = allowed[0] or min(allowed[-1], 1)
    most_elements = max(LARGEST_BUDGET, 4 * least ** ranks[-1])
    longest = min(allowed[-1], most_elements)

    def axis(extent: int) -> tuple[int, int]:
        role = _integer(_KEPT if extent else _EMPTY, _KEPT if allowed[0] else _EMPTY)
        return role, least + _integer(max(extent - least, 0), longest - least)

    extents, carried = [], 1
    for role, extent in _items(shape, least, axis):
        extent = min(extent * carried, longest)
        carried = extent if role < _KEPT else 1
        if role != _MERGED:
            extents.append({_SHORTEST: least, _KEPT: extent, _EMPTY: 0}[role])
    extents = ([least] * (ranks[0] - len(extents)) + extents)[: ranks[-1]]
    limit = _integer(math.prod(filter(None, shape)), most_elements)
    for position in sorted(range(len(extents)), key=lambda n: -extents[n]):
        if extents[position]:
            others = math.prod(filter(None, extents)) // extents[position]
            extents[position] = max(least, min(extents[position], limit // others))
    return tuple(extents)


_DEPARTURES = ("outward", "reversed", "pad", "step", "stride")  # simplest first


def redraw_layout(axes: Mapping[str, int], group: Counter[str]) -> Counter[str]:
    """A list of the ways in which the layout departs from contiguous, and its offset.

    A departure finds its axis among the long ones or among the rest, so it stays where it matters
    while the shape shrinks.
    """
    long = [axis for axis, extent in axes.items() if extent > 1]
    short = [axis for axis in axes if axis not in long]
    proposed = [
        (kind, side is short, position, group[f"{axis} {name}"] - 1)
        for kind, name in enumerate(_DEPARTURES)
        for side in (long, short)
        for position, axis in enumerate(side)
        if group[f"{axis} {name}"]
    ]

    def departure(parts: tuple[int, bool, int, int]) -> tuple[int, bool, int, int]:
        kind, is_short, position, amount = parts
        return (
            _integer(kind, len(_DEPARTURES) - 1),
            _flag(is_short),
            _integer(position),
            _integer(amount),
        )

    redrawn: Counter[str] = Counter()
    for kind, is_short, position, amount in _items(proposed, (0, False, 0, 0), departure):
        if side := (short or long) if is_short else (long or short):
            axis = side[min(position, len(side) - 1)]
            redrawn[f"{axis} {_DEPARTURES[kind]}"] = 1 + amount
    redrawn["lead"] = _integer(group["lead"], _MOST_LEAD)
    return redrawn


_FIRST_ELEMENTS, _SAME_STEP, _AS_WRITTEN = range(3)


def redraw_slice(extent: int, part: slice) -> slice:
    """Each field's presence, size and sign, and then a way to take as many elements more simply."""
    fields = part.start, part.stop, part.step
    present = [_flag(field is not None) for field in fields]
    numbers = []
    for field, least in zip(fields, (0, 0, 1), strict=True):
        size = _integer(max(abs(field or 0) - least, 0)) + least
        numbers.append(-(size or 1) if _flag((field or 0) < 0) else size)
    part = slice(*(n if given else None for n, given in zip(numbers, present, strict=True)))
    form = _integer(_AS_WRITTEN, _AS_WRITTEN)
    if form == _AS_WRITTEN:
        return part
    step = part.step if form == _SAME_STEP else None
    count, whole = len(range(extent)[part]), range(extent)[::step]
    if count == len(whole):
        return slice(None, None, step)
    stop = whole[count - 1] + (1 if whole.step > 0 else -1) if count else whole[0]
    return slice(None, stop, step)


def redraw_slice_arguments(shape: Sequence[int], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A list of sliced axes, each of which may be dropped, as may any other axis of one element."""
    rank = len(shape)
    if not rank:
        return dict(arguments)
    parts: dict[int, tuple[int, slice]] = {}  # by axis from the front: its spelling and its slice
    dropped: dict[int, int] = {}  # likewise, its spelling

    def drop(axis: int, is_possible: bool) -> None:
        spellings = [each for each in arguments["decrease_axes"] if each % rank == axis]
        is_dropped, is_negative = _flag(bool(spellings)), _flag(min(spellings, default=0) < 0)
        if is_dropped and is_possible:
            dropped[axis] = axis - rank * is_negative

    def sliced_axis(proposed: tuple[int, slice]) -> None:
        axis = _integer(proposed[0] % rank, rank - 1)
        spelling = axis - rank * _flag(proposed[0] < 0)
        part = redraw_slice(shape[axis], proposed[1])
        drop(axis, shape[axis] > 0)
        is_unfit = axis in dropped and len(range(shape[axis])[part]) != 1
        parts[axis] = spelling, slice(1) if is_unfit else part

    steps = arguments["steps"] or [None] * len(arguments["axes"])
    slices = map(slice, arguments["starts"], arguments["ends"], steps)
    _items(zip(arguments["axes"], slices, strict=True), (0, slice(None)), sliced_axis)
    for axis in range(rank):
        if shape[axis] == 1:
            drop(axis, axis not in parts)
    if not _flag(True):  # whether the axes keep the order that they were drawn in
        parts = dict(sorted(parts.items()))
    steps = [part.step for _, part in parts.values()]
    return {
        "axes": [spelling for spelling, _ in parts.values()],
        "starts": [part.start for _, part in parts.values()],
        "ends": [part.stop for _, part in parts.values()],
        "steps": steps if any(steps) else None,
        "decrease_axes": [spelling for _, spelling in sorted(dropped.items())],
    }
