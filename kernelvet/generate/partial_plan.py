"""Which calls a search runs in part: long in each dim and in all, up to each limit of 32 bits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.extrapolation import MOST_LONG_DIMS, Dim, Point
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.growing import GrowingCall
from kernelvet.generate.traits import HUGE, TINY
from kernelvet.model.job import Expectation
from kernelvet.oracle.shapes import expect_shapes
from kernelvet.strategies.choices import GRID_LIMIT

_TINY_CALLS, _TRIES = 3, 40
_MOST_SINGLE_DIMS = 5
_LARGE_DRAWS = 8


@dataclass(frozen=True)
class Size:
    """The elements that a call's largest tensor is to pass, or `least` where bounds forbid that."""

    elements: int
    least: int
    is_lopsided: bool  # whether the other dims are at their shortest, to leave the most room
    trait: str = ""


PAST_GRID_LIMITS = Size(HUGE, GRID_LIMIT - 1, True)  # for launchers that cannot plan larger ones
# Not so near 2^31 that a right launcher's `n + block - 1` overflows.
WITHIN_32_BITS = Size(7 * 2**28, 2 * HUGE, True, "size: nearly 2^31 elements")
PAST_32_BITS = (
    Size(2**31, 2 * HUGE, False, "size: over 2^31 elements"),
    Size(2**32, 2**32, False, "size: over 2^32 elements"),
)


@dataclass(frozen=True)
class Planned:
    """A point to which a tiny call can grow."""

    call: GrowingCall
    point: Point
    traits: tuple[str, ...] = ()
    backward: bool = False

    def drawn(self, be_sure: bool = False) -> Drawn | None:
        return self.call.at(self.point, self.backward, be_sure)


def tiny_call(generator: CallGenerator) -> Drawn | None:
    """A forward call that has elements, and that the reference accepts."""
    for _ in range(_TRIES):
        drawn = generator.draw(TINY, {"direction": {}}, dense=True, far=False)
        if drawn and not (drawn.job.call.is_empty or drawn.job.expectation.refusal):
            return drawn
    return None


class PartialPlan:
    """The ways in which a few tiny calls can grow."""

    def __init__(self, generator: CallGenerator) -> None:
        self._generator = generator
        tiny = (tiny_call(generator) for _ in range(_TINY_CALLS))
        calls = [GrowingCall(generator, drawn, drawn.job.expectation) for drawn in tiny if drawn]
        calls.sort(key=lambda call: -len(call.start))
        singly: dict[Dim, GrowingCall] = {}
        self._ways: list[tuple[GrowingCall, list[Dim]]] = []
        for call in calls:
            growing = [dim for dim, end in call.ends.items() if end > call.start[dim]]
            for dim in growing:
                if singly.setdefault(dim, call) is not call and generator.random.random() < 0.5:
                    singly[dim] = call
            if len(growing) > 1 and not self._ways:
                growing.sort(key=lambda dim: -call.ends[dim])
                short = [
                    dim for dim in growing[MOST_LONG_DIMS:] if not call.is_long_at_its_end(dim)
                ]
                self._ways.append((call, growing[:MOST_LONG_DIMS] + short))
        chosen = generator.random.sample(list(singly), min(len(singly), _MOST_SINGLE_DIMS))
        self._ways += [(singly[dim], [dim]) for dim in chosen]

    def of_size(self, size: Size) -> Iterator[Planned]:
        op = self._generator.op
        for call, dims in self._ways:
            others = dict.fromkeys(call.start, 1) if size.is_lopsided else call.start
            point, elements = call.point_past(size.elements, others, dims)
            traits = (size.trait,) if size.trait and elements > size.elements else ()
            if elements > size.least:
                yield Planned(call, point, traits)
                if op.backward is not None:
                    yield Planned(call, point, traits, backward=True)
        is_regular = not any(call.is_irregular for call, _ in self._ways)
        if size == PAST_GRID_LIMITS and not (is_regular and isinstance(op.inputs, Mapping)):
            yield from filter(None, (self._drawn_large() for _ in range(_LARGE_DRAWS)))

    def _drawn_large(self) -> Planned | None:
        """The reference runs on it. A strategy may draw quite other calls when they are large."""
        generator, expected = self._generator, []

        def expect(inputs: Mapping[str, Any]) -> Expectation:
            expected.append(expect_shapes(generator.op, inputs))
            return expected[0]

        drawn = generator.draw(HUGE, {"direction": {}}, partially=expect, lopsided=True, dense=True)
        if drawn is None or drawn.job.call.size < GRID_LIMIT:
            return None
        call = GrowingCall(generator, drawn, expected[0])
        return Planned(call, call.start)
