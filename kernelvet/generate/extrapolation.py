"""The shapes of a call that is too large for its reference, from those of a few small ones.

Each extent of each tensor must be affine in each dim, when that moves in whole steps. So `n + 1`,
`rows * cols` and `ceil(n / 16)` can be followed, and a probe beyond the others refutes the rest.
"""

import itertools
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

Dim: TypeAlias = tuple[str, str]  # a group of choices, and the choice in it that sets an extent
Point: TypeAlias = Mapping[Dim, int]  # for each, which of its allowed extents it has, from 1
Shapes: TypeAlias = list[tuple[int, ...]]  # of the inputs, then of the results

MOST_LONG_DIMS = 4  # each doubles the probes
_SHORT = 16  # a dim that is no further along is probed as it is


@dataclass(frozen=True)
class Extrapolation:
    """The multilinear function that passes through the corners of a small box."""

    corner: Point
    steps: Mapping[Dim, int]
    probed: Sequence[Shapes]  # at each corner, in the order of itertools.product

    def shapes(self, point: Point) -> Shapes:
        along = [Fraction(point[d] - self.corner[d], step) for d, step in self.steps.items()]
        weights = [math.prod(each) for each in itertools.product(*((1 - t, t) for t in along))]
        return [
            tuple(int(sum(map(operator.mul, weights, axis))) for axis in zip(*tensor, strict=True))
            for tensor in zip(*self.probed, strict=True)
        ]


def largest(shapes: Shapes) -> int:
    return max(map(math.prod, shapes), default=0)


def long_dims(point: Point, listed: Collection[Dim]) -> list[Dim]:
    """The `listed` ones take their extents from a set, so nothing is affine in their position."""
    return [dim for dim, n in point.items() if n > _SHORT and dim not in listed]


def extrapolate(
    probe: Callable[[Point], Shapes | None], target: Point, long: Sequence[Dim], step: int
) -> Extrapolation | None:
    """One that holds at `target`, from probes in which the `long` dims are a few steps long."""
    if len(long) > MOST_LONG_DIMS:
        return None
    steps = {dim: min(step, 1 << target[dim].bit_length() - 3) for dim in long}
    corner = {**target, **{dim: target[dim] % step + step for dim, step in steps.items()}}

    def stepped(counts: Sequence[int]) -> Point:
        return corner | {d: corner[d] + n * steps[d] for d, n in zip(long, counts, strict=True)}

    probed = []
    for counts in (*itertools.product((0, 1), repeat=len(long)), [2] * len(long)):
        if (shapes := probe(stepped(counts))) is None:
            return None
        probed.append(shapes)
    if len({tuple(map(len, shapes)) for shapes in probed}) > 1:
        return None
    found = Extrapolation(corner, steps, probed[:-1])
    return found if found.shapes(stepped([2] * len(long))) == probed[-1] else None
