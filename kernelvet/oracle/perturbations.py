"""A case's reference, run again on other inputs to learn how much rounding its results carry."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from kernelvet.model.case import numbered
from kernelvet.model.dtypes import Array, is_inexact
from kernelvet.model.fill import splitmix64
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.oracle.expectation import as_double, call_reference, expected_output, widen

Values: TypeAlias = Mapping[str, Any]

_RANDOM_DIRECTIONS = 8
_SPARE_ELEMENTS = 2**18
_NOISE_PERIOD = 65521  # a prime, so that no likely stride meets it


class Rerun:
    """One output of the reference, as a function of the case's values."""

    def __init__(self, op: Op, job: Job, position: int) -> None:
        self.op, self.job, self._position = op, job, position
        self.expected = as_double(expected_output(job, position))

    @cached_property
    def values(self) -> Values:
        return {name: widen(array) for name, array in self.job.expectation.values.items()}

    def __call__(self, changed: Values, crop: bool = False, overflow: str = "ignore") -> Array:
        """With some values changed. The expected result if the reference will not take them."""
        values = {**self.values, **changed}
        name = numbered("out", self._position, len(self.job.expectation.results))
        with suppress(Exception):
            result = call_reference(self.op, self.job.call.inputs, values, overflow)[self._position]
            if crop:
                result = np.asarray(result[tuple(map(slice, self.expected.shape))])
            elif name in values:  # what an accumulating output held before
                result = np.asarray(result + values[name])
            if result.shape == self.expected.shape:
                return as_double(result)
        return self.expected


def floats(values: Values) -> dict[str, Array]:
    return {name: array for name, array in values.items() if is_inexact(array.dtype)}


def map_floats(values: Values, change: Callable[[Array], Any]) -> Values:
    return {**values, **{name: np.asarray(change(x)) for name, x in floats(values).items()}}


def noise(seed: int, shape: tuple[int, ...], keys: Array | None = None) -> Array:
    """From 0.5 to 1.5, of either sign. With `keys`, equal ones get equal noise."""
    size = math.prod(shape)
    if keys is None and size > 2 * _NOISE_PERIOD:
        # Repeats are far quicker to make, and with random signs no two elements are correlated.
        signs = np.sign(noise(seed ^ 1 << 63, (-(-size // _NOISE_PERIOD), 1)))
        repeated: Array = signs * noise(seed, (_NOISE_PERIOD,))
        repeated.resize(shape, refcheck=False)  # as no view, it can be a temporary in place
        return repeated
    if keys is None:
        bits = splitmix64(seed, size)
    else:
        bits = np.array(keys, ndmin=1).view(np.uint64)
        bits = (bits ^ bits >> 32) * (splitmix64(seed, 1) | 1)
    fraction = bits.view(np.int64).reshape(shape) * 2.0**-63
    return np.asarray(fraction + np.copysign(0.5, fraction))


def perturbed(values: Values, step: float) -> Iterator[Values]:
    """With floats changed by about `step` of themselves: at random, and then each as a whole."""
    operands = floats(values).items()
    # The first goes both ways: a result that saturates, as a norm does, may move in only one.
    for seed, by in [(0, -step), *((n, step) for n in range(_RANDOM_DIRECTIONS))] * bool(operands):
        noises = (noise(seed << 8 | n, x.shape) for n, (_, x) in enumerate(operands))
        yield {**values, **{name: x * (1 + by * next(noises)) for name, x in operands}}
    for name, x in operands:
        yield from ({**values, name: x * (1 + by)} for by in (step, -step))


def perturbed_with_ties_kept(values: Values, step: float) -> Iterator[Values]:
    """Both ways. Where several elements are the largest, other noise only ever raises it."""
    for seed, by in itertools.product(range(2), (step, -step)):
        changed = {
            n: x * (1 + by * noise(seed, x.shape, abs(x))) for n, x in floats(values).items()
        }
        yield {**values, **changed}


def with_axes_doubled(values: Values, extent: int, step: float) -> Values:
    """Each axis of this extent followed by a copy, `step` away, unless that is far too large."""
    doubled = dict(values)
    if sum(x.size * (2 ** x.shape.count(extent) - 4) for x in values.values()) < _SPARE_ELEMENTS:
        for name, x in values.items():
            for axis in np.flatnonzero(np.equal(x.shape, extent)):
                x = np.concatenate([x, x * (1 + step) if is_inexact(x.dtype) else x], axis)
            doubled[name] = x
    return doubled


def attributes_doubled(rerun: Rerun, extent: int) -> Values:
    """Those that may repeat this extent, as `normalized_shape` does: any that is not a constant."""
    declared = rerun.op.inputs if isinstance(rerun.op.inputs, Mapping) else {}
    return {
        name: 2 * x
        for name, x in rerun.job.call.inputs.items()
        if type(x) is int and x == extent and type(declared.get(name)) is not int
    }


def sprinkled_with_nans(values: Values) -> Values:
    """One float in 256, which reaches most long sums and few other results."""
    return map_floats(values, lambda x: np.where(noise(x.size, x.shape) > 1.5 - 1 / 128, np.nan, x))


def at_unit_size_and_negated(op: Op, values: Values) -> Iterator[Values]:
    """Where a formula's terms show their size. Each stays inside the declared ranges."""
    for change in (_signs, np.negative):
        yield clipped(op, map_floats(values, change))


def each_at_unit_size(op: Op, values: Values) -> Iterator[Values]:
    """One float operand at a time, if there are several."""
    operands = floats(values)
    for name, x in operands.items() if len(operands) > 1 else ():
        yield clipped(op, {**values, name: _signs(x)})


def _signs(values: Array) -> Array:
    return np.where(values.real < 0, -1, 1).astype(values.dtype)


def clipped(op: Op, values: Values) -> Values:
    return {**values, **{n: x.clip(*declared_range(op, n)) for n, x in floats(values).items()}}


def declared_range(op: Op, name: str, default: float = math.inf) -> tuple[float, float]:
    spec = op.inputs.get(name) if isinstance(op.inputs, Mapping) else None
    values = getattr(spec, "values", None)
    return values if isinstance(values, tuple) else (-default, default)


def works_in_float32(op: Op, function: Callable[[Values], Array], values: Values) -> bool:
    """Whether its slope over a step too fine for float32 differs from that over a coarse one."""
    for point in (next(at_unit_size_and_negated(op, values)), values):
        start = next(perturbed(point, 2.0**-3), point)  # away from ties and kinks
        centre = function(start)
        fine, coarse = (
            finite(function(next(perturbed(start, step), start)) - centre) / step
            for step in (2.0**-32, 2.0**-16)
        )
        if largest(fine - coarse) > largest(coarse) / 16:
            return True
    return False


def largest_product(values: Values) -> float:
    """Of one element from each float operand, or 1 in its place."""
    return math.prod(max(1, largest(array)) for array in floats(values).values())


def largest(values: Array) -> float:
    return float(np.max(abs(values), where=np.isfinite(values), initial=0))


def finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)
