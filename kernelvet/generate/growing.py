"""Growing a tiny call until it is too large to run whole, with no reference run at that size."""

import bisect
import functools
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from hypothesis import assume, reject

from kernelvet.backends import memory_limit
from kernelvet.generate.drawing import Drawn
from kernelvet.generate.extrapolation import (
    Dim,
    Extrapolation,
    Point,
    Shapes,
    extrapolate,
    largest,
    long_dims,
)
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.traits import MEDIUM
from kernelvet.model.case import MAX_ELEMENTS, Operand
from kernelvet.model.errors import CannotCheck
from kernelvet.model.job import Expectation
from kernelvet.model.spec import ELLIPSIS
from kernelvet.oracle.shapes import expect_shapes, refuses_shapes
from kernelvet.strategies import engine
from kernelvet.strategies.choices import RecordedChoices

Expect = Callable[[Mapping[str, Any]], Expectation]

_KEPT_GROUPS = ("extents", "drawn", "dtype", "autotuner")  # so that every layout is dense
_DRAWN_EXTENT = re.compile(r"n|\.\.\.\d")  # a choice of `extents()` or of `shapes()`
# The longest step of a probe, and its most elements: in a search, and to be sure of a finding.
_NEAR, _FAR = (2**8, 2**16), (2**20, 2**22)
_MOST_PROBED_ELEMENTS = 2**23
# Each is within a 64th of the next, and the long ones are multiples of any probe's step.
_LENGTHS = sorted({*range(1, 64), *(m << e for m in range(64, 128) for e in range(28))})


class GrowingCall:
    """A call's choices, made again with other extents. `expected` has its results' shapes."""

    def __init__(self, generator: CallGenerator, first: Drawn, expected: Expectation) -> None:
        self._generator, self._draws = generator, first.recipe.draws
        self._groups = {n: g for n, g in first.recipe.groups.items() if n.startswith(_KEPT_GROUPS)}
        self._expected = expected
        self._is_tiny = first.job.call.size <= MEDIUM
        self.is_irregular = False  # once its shapes could not be extrapolated
        self._probed: dict[tuple[int, ...], Shapes | None] = {}
        self._listed: set[Dim] = set()
        self.start: dict[Dim, int] = {}
        self.ends: dict[Dim, int] = {}
        self._find_dims(first.extents)
        results = [result.shape for result in expected.results]
        self._probed[tuple(self.start.values())] = _shapes_of(first.job.call.inputs) + results

    def _find_dims(self, named: Collection[str]) -> None:
        dims = [("extents", name) for name in named]
        for group, choices in self._groups.items():
            keys = dict.fromkeys(key.removesuffix(" present") for key in choices)
            if group.startswith(("extents", "drawn")):
                dims += [(group, key) for key in keys if _DRAWN_EXTENT.fullmatch(key)]
        self.start = {(group, key): self._groups[group].get(key, 0) + 1 for group, key in dims}
        for dim in self.start:
            group, key = dim
            if group == "extents":
                bounds = self._generator.op.dims
                allowed = bounds.get(ELLIPSIS if ELLIPSIS in key else key, range(MAX_ELEMENTS))
                end = min(len(allowed) - (allowed[0] == 0), MAX_ELEMENTS)
                self._listed |= set() if isinstance(allowed, range) else {dim}
            elif not self._is_tiny:
                end = 0
            else:  # a strategy keeps its bounds to itself
                one, other = (self._inputs({**self.start, dim: 2**n}) for n in (16, 17))
                end = 0 if one == other else MAX_ELEMENTS
            self.ends[dim] = max(end, self.start[dim])

    @property
    def smallest(self) -> Point:
        return self.start if self._is_tiny else dict.fromkeys(self.start, 1)

    def is_long_at_its_end(self, dim: Dim) -> bool:
        return bool(long_dims({dim: self.ends[dim]}, self._listed))

    def _along(self, others: Point, dims: Collection[Dim], length: int) -> Point:
        return {**others, **{dim: min(length, self.ends[dim]) for dim in dims}}

    def point_past(self, elements: int, others: Point, dims: Collection[Dim]) -> tuple[Point, int]:
        """Where the largest tensor is just over that size, or else largest; and its size."""
        farthest = self._along(others, dims, MAX_ELEMENTS)
        model = self._extrapolation(self._along(others, dims, 2**20), *_NEAR)
        if model is None:  # no call can be made there, but a pass must own up to its size
            self.is_irregular = True
            return farthest, largest(self._inputs(farthest) or [(MAX_ELEMENTS,)])

        def size(length: int) -> int:
            return largest(model.shapes(self._along(others, dims, length)))

        wanted = min(elements + elements // 64, size(_LENGTHS[-1]))
        length = _LENGTHS[bisect.bisect_left(_LENGTHS, wanted, key=size)]
        return self._along(others, dims, length), size(length)

    def at(self, point: Point, backward: bool = False, be_sure: bool = False) -> Drawn | None:
        """A partial run. None if its shapes cannot be told, or the op does not take it."""
        model = self._extrapolation(point, *(_FAR if be_sure else _NEAR))
        if model is None or largest(shapes := model.shapes(point)) > MAX_ELEMENTS:
            return None
        op, dtypes = self._generator.op, self._expected.dtypes

        def expect(inputs: Mapping[str, Any]) -> Expectation:
            given = _shapes_of(inputs)
            assume(given == shapes[: len(given)] and len(shapes) == len(given) + len(dtypes))
            assume(largest(shapes) < 2 ** (op.index_bits - 1) and not refuses_shapes(op, inputs))
            results = tuple(np.broadcast_to(False, shape) for shape in shapes[len(given) :])
            return Expectation({}, results, dtypes, self._expected.is_tuple)

        return self._make(point, expect, backward)

    def _extrapolation(self, target: Point, step: int, most: int) -> Extrapolation | None:
        """By the longest steps whose probes are small enough. Short ones tell which those are."""
        long = long_dims(target, self._listed) if self._is_tiny else []
        chosen = 1
        while long and chosen < step:
            beyond = {**target, **{dim: min(3 * chosen, target[dim]) for dim in long}}
            sizes = self._probe(beyond) or self._inputs(beyond) or []
            if largest(sizes) * 4 ** len(long) > most:
                break
            chosen *= 4
        return extrapolate(self._probe, target, long, chosen)

    def _probe(self, point: Point) -> Shapes | None:
        def expect(inputs: Mapping[str, Any]) -> Expectation:
            if largest(shapes := _shapes_of(inputs)) <= _MOST_PROBED_ELEMENTS:
                memory_limit.lift()  # a BLAS would abort
                results = expect_shapes(self._generator.op, inputs).results
                self._probed[key] = shapes + [result.shape for result in results]
            reject()

        if (key := tuple(point.values())) not in self._probed:
            self._probed[key] = None
            self._make(point, expect)
        return self._probed[key]

    def _inputs(self, point: Point) -> Shapes | None:
        seen = []

        def expect(inputs: Mapping[str, Any]) -> Expectation:
            seen.append(_shapes_of(inputs))
            reject()

        self._make(point, expect)
        return seen[0] if seen else None

    def _make(self, point: Point, expect: Expect, backward: bool = False) -> Drawn | None:
        groups = {name: dict(group) for name, group in self._groups.items()}
        for (group, key), n in point.items():
            groups[group][key] = n - 1
        choices = RecordedChoices(None, groups | {"direction": {"backward": backward}})
        make = functools.partial(self._generator.maker.make, choices, partially=expect)
        # The op's own functions and strategies may try to build something as long as a dim.
        with suppress(CannotCheck, MemoryError), memory_limit.imposed():
            return engine.replay(make, self._draws)
        return None


def _shapes_of(inputs: Mapping[str, Any]) -> Shapes:
    return [x.layout.shape for x in inputs.values() if isinstance(x, Operand)]
