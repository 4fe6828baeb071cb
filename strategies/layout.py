"""Layouts: any order of axes, gaps, reversals, broadcasts, self-overlap and any base."""

import bisect
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from hypothesis import strategies as st

from kernelvet.model.case import MAX_BUFFER_BYTES
from kernelvet.model.layout import PROMISES, Layout, reach
from kernelvet.strategies.choices import (
    FAR_BUDGET,
    MOST_FAR_ELEMENTS,
    Bias,
    Choices,
    Group,
)
from kernelvet.strategies.given import from_choices
from kernelvet.strategies.redrawing import redraw_layout

VECTOR_BYTES = 16
_MOST_COMPARED_SPAN = 2**18
_MOST_STRETCH = 12  # steps and pads stop once the span is this many times the element count

# Orders of axes, and where one's share of the range from 0 to 1 ends and the next one's starts.
_ORDER_KINDS = ("as given", "reversed", "channels last", "last two swapped", "last kept", "any")
_ORDERS = (0.5, 0.58, 0.66, 0.72, 0.8)
_SHARED_ORDERS = (0, 0.15, 0.7, 0.85, 0.9)
_CROWDED_ORDERS = (0.1, 0.6, 0.6, 0.6, 0.6)


@dataclass(frozen=True)
class LayoutSpace:
    """The layouts that keep a promise."""

    promise: str = "any"
    itemsize: int = 1
    align: int | None = None
    may_overlap: bool = True  # itself
    may_reverse: bool = True
    index_bits: int = 64

    def draw(self, choices: Choices, name: str, axes: Mapping[str, int]) -> Layout:
        """`axes` maps a label, which names that axis's choices, to its extent."""
        group = choices.group(name, lambda bias: self._propose(bias, axes))
        layout = self._build(group, axes)
        within_limits = layout.stop * self.itemsize <= MAX_BUFFER_BYTES // 4
        if within_limits and layout.fits_index(self.index_bits):
            return layout
        return self._build(Counter(), axes)

    def allows(self, layout: Layout) -> bool:
        """Whether a layout that was drawn elsewhere keeps this promise and alignment."""
        if layout.offset * self.itemsize % (self.align or 1):
            return False
        if self.promise in ("contiguous", "channels-last"):
            return layout.strides == self._build(Counter(), positional(layout.shape)).strides
        if self.promise == "inner-contiguous":
            return layout.strides[-1:] in ((), (1,))
        return self.promise == "any" or min(layout.strides, default=0) >= 0

    def _inner_to_outer(self, group: Counter[str], axes: Mapping[str, int]) -> list[str]:
        order = list(axes)[::-1]
        if self.promise == "channels-last" and len(order) > 2:
            return [order[-2], *order[:-2], order[-1]]
        if self.promise in ("contiguous", "channels-last"):
            return order
        pinned = int(self.promise == "inner-contiguous")
        return order[:pinned] + sorted(order[pinned:], key=lambda axis: group[f"{axis} outward"])

    def _build(self, group: Counter[str], axes: Mapping[str, int]) -> Layout:
        strides, pitch = {}, 1
        dense = self.promise in ("contiguous", "channels-last")
        may_reverse = self.may_reverse and self.promise != "non-negative"
        for position, axis in enumerate(self._inner_to_outer(group, axes)):
            extent = axes[axis]
            stride, sign = pitch, 1
            if not (dense or (self.promise == "inner-contiguous" and position == 0)):
                stride = pitch * (1 + group[f"{axis} step"]) + group[f"{axis} pad"]
                if (own := group[f"{axis} stride"]) and (self.may_overlap or extent <= 1):
                    stride = own - 1
                if may_reverse and group[f"{axis} reversed"]:
                    sign = -1
            strides[axis] = sign * stride
            if extent > 1:
                pitch = max(pitch, stride * extent)
        shape, ordered = tuple(axes.values()), tuple(strides[axis] for axis in axes)
        unit = max(1, (self.align or 1) // self.itemsize)
        below = -reach(shape, ordered)[0]
        return Layout(shape, ordered, -(-below // unit) * unit + group["lead"] * unit)

    def _propose(self, bias: Bias, axes: Mapping[str, int]) -> Group:
        random = bias.random if bias.shared_seed is None else Random(bias.shared_seed)
        group: Counter[str] = Counter()
        if random.random() < (0.1 if bias.tidy else 0.4):
            group["lead"] = random.choice((1, 1, 2, 3, 4, random.randint(1, 17)))
        if not axes:
            return group
        far = bias.far and random.random() < 0.7
        if bias.dense or bias.permuted or random.random() < (0.5 if far else bias.plain_share):
            if bias.permuted and not bias.dense:
                _propose_order(random, group, list(axes), _SHARED_ORDERS)
            if random.random() < 0.3:  # still dense, to all but a careless test
                _propose_idle_strides(bias.random, group, axes)
        else:
            self._propose_irregular(bias, random, group, axes)
        if far:
            self._propose_far(random, group, axes, bias.tidy)
        return group

    def _propose_irregular(
        self, bias: Bias, random: Random, group: Counter[str], axes: Mapping[str, int]
    ) -> None:
        _propose_order(random, group, list(axes), _CROWDED_ORDERS if bias.crowded else _ORDERS)
        self._propose_gaps(random, group, axes, bias.tidy)
        _propose_idle_strides(random, group, axes)
        if random.random() < 0.3:
            group.update(f"{axis} reversed" for axis in _some(random, list(axes)))
        if self.may_overlap and random.random() < 0.25:
            stride = random.choice((0, 0, 0, 0, 0, 1, random.randint(1, 5)))
            for axis in _some(random, list(axes)):
                group[f"{axis} stride"] = 1 + stride
        if bias.constants and random.random() < 0.6:
            self._propose_compared(random, group, axes, random.choice(bias.constants))

    def _propose_gaps(
        self, random: Random, group: Counter[str], axes: Mapping[str, int], tidy: bool
    ) -> None:
        if random.random() < 0.45:
            return
        order = self._inner_to_outer(group, axes)
        gapped = _some(random, order[1:] if len(order) > 1 and random.random() < 0.5 else order)
        pitch = dense_pitch = 1
        for axis in order:
            stride = pitch
            if axis in gapped and pitch <= max(dense_pitch * _MOST_STRETCH // 3, FAR_BUDGET):
                if pitch == 1 or random.random() < 0.3:
                    group[f"{axis} step"] = random.choice((1, 1, 2, 3))
                elif tidy:
                    unit = max(1, VECTOR_BYTES // self.itemsize)
                    group[f"{axis} pad"] = -pitch % unit or unit
                else:
                    group[f"{axis} pad"] = random.choice((1, 1, 2, 3, random.randint(1, 17)))
                stride = pitch * (1 + group[f"{axis} step"]) + group[f"{axis} pad"]
            if axes[axis] > 1:
                pitch, dense_pitch = stride * axes[axis], dense_pitch * axes[axis]

    def _propose_compared(
        self, random: Random, group: Counter[str], axes: Mapping[str, int], stride: int
    ) -> None:
        """Gives one axis a stride that the code under test compares against."""
        axis = random.choice(list(axes))
        if 0 < stride * math.prod(axes.values()) <= _MOST_COMPARED_SPAN:
            del group[f"{axis} step"], group[f"{axis} pad"], group[f"{axis} stride"]
            pitch = abs(self._build(group, axes).strides[list(axes).index(axis)])
            if pitch <= stride:
                group[f"{axis} pad"] = stride - pitch
            elif self.may_overlap:
                group[f"{axis} stride"] = 1 + stride

    def _propose_far(
        self, random: Random, group: Counter[str], axes: Mapping[str, int], tidy: bool
    ) -> None:
        """Stretches one axis past what 32 bits hold, as a float or an integer."""
        short = [axis for axis, extent in axes.items() if 1 < extent <= FAR_BUDGET]
        if moved := short and random.random() < 0.5:  # an inner axis can go far by going outermost
            group[f"{random.choice(short)} outward"] = len(axes)
        moving = [axis for axis in self._inner_to_outer(group, axes) if axes[axis] > 1]
        while math.prod(axes[axis] for axis in moving) > FAR_BUDGET:
            del moving[0]
        if not moving or math.prod(axes.values()) > MOST_FAR_ELEMENTS:
            return
        limits = [2**24, 2**31 // self.itemsize, 2**32 // self.itemsize, 2**31, 2**31, 2**32]
        limit = random.choice(limits[:3] if self.index_bits == 32 else limits)
        position = len(moving) - 1 if moved else random.choice((0, random.randrange(len(moving))))
        steps = math.prod(axes[axis] for axis in moving[position:]) - 1
        # Either the stride itself is past the limit, or only the last element is.
        most = min(MAX_BUFFER_BYTES // 8 // self.itemsize, 2 ** (self.index_bits - 1))
        stride = limit if limit * steps < most and random.random() < 0.5 else limit // steps
        group[f"{moving[position]} pad"] = stride + (
            VECTOR_BYTES - stride % VECTOR_BYTES if tidy else random.randint(1, 9)
        )
        del group[f"{moving[position]} stride"]


def _some(random: Random, axes: list[str]) -> list[str]:
    count = random.choice((1, 1, random.randint(1, len(axes)), len(axes)))
    return random.sample(axes, count)


def _propose_idle_strides(random: Random, group: Counter[str], axes: Mapping[str, int]) -> None:
    """An axis of one element may have any stride."""
    for axis, extent in axes.items():
        if extent <= 1 and random.random() < 0.5:
            group[f"{axis} stride"] = 1 + random.choice((0, 1, 3, random.randint(0, 999)))


def _propose_order(
    random: Random, group: Counter[str], axes: list[str], thresholds: Sequence[float]
) -> None:
    kind = _ORDER_KINDS[bisect.bisect(thresholds, random.random())]
    if kind == "as given":
        return
    if kind == "reversed" or len(axes) < 3:
        order = axes[::-1]
    elif kind == "channels last":
        order = [axes[0], *axes[2:], axes[1]]
    elif kind == "last two swapped":
        order = [*axes[:-2], axes[-1], axes[-2]]
    elif kind == "last kept":
        order = [*random.sample(axes[:-1], len(axes) - 1), axes[-1]]
    else:
        order = random.sample(axes, len(axes))
    for rank, axis in enumerate(reversed(order)):
        group[f"{axis} outward"] = rank


def positional(shape: Sequence[int]) -> dict[str, int]:
    return {str(axis): extent for axis, extent in enumerate(shape)}


def layouts(
    shape: Sequence[int], promise: str = "any", *, may_overlap: bool = True, far: bool = True
) -> st.SearchStrategy[Layout]:
    """Layouts of `shape` that keep `promise`. Shrinks towards contiguous.

    With `far`, some small shapes get spans past 2**32 elements; without it, all can be allocated.
    """
    if promise not in PROMISES:
        raise ValueError(f"promise={promise!r} is not one of {', '.join(PROMISES)}")
    space = LayoutSpace(promise, may_overlap=may_overlap, index_bits=64 if far else 24)
    axes = positional(shape)
    return from_choices(
        lambda choices, name: space.draw(choices, name, axes), partial(redraw_layout, axes)
    )
