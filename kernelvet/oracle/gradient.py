"""What a backward pass should give, from the forward reference alone.

Each element costs two reference calls. So a large gradient has a sample checked, and then is halved
again and again towards the element that disagrees most with the reference. A reference that has
autograd gives every element at once, and finite differences only confirm those that disagree.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from kernelvet.model.case import INCOMING, Call, Operand, numbered
from kernelvet.model.dtypes import Array, DType, float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import splitmix64
from kernelvet.model.job import Expectation, Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close
from kernelvet.oracle import perturbations
from kernelvet.oracle.error_bound import Arithmetic, within
from kernelvet.oracle.expectation import expect, own_arguments, widen
from kernelvet.oracle.finite_differences import Slope, Slopes

_LEAST_SLACK = 2.0**-12  # a backward pass is a long formula, and its faults are gross
_ROUNDINGS = 4  # in a half type, a saved activation is rounded too
_ELEMENT_CALLS = 2**16
_LEAST_SAMPLE, _MOST_SAMPLE = 2, 64
_MOST_CLEARED, _MOST_SUSPECTS = 4, 16
_FINER = 16
_SMALL, _FAR = 2.0**-8, 64
_FORMULA = 2.0**-19  # the relative error of a short one in float32
_LINEAR = 2.0**-20  # the change in steepness that finite differences cannot tell from none
_MOST_HALVED = 2**20  # elements: each halving costs two reference calls


def differentiated(op: Op, inputs: Mapping[str, Any]) -> list[str]:
    """The inputs that get a gradient: `wrt`, or else every real float tensor."""
    floats = [
        name
        for name, view in inputs.items()
        if isinstance(view, Operand) and is_inexact(view.dtype) and view.dtype.kind != "c"
    ]
    if unfit := [name for name in op.wrt if name not in floats]:
        raise CannotCheck(f"wrt names {unfit[0]!r}, which is not a real float tensor")
    return list(op.wrt) or floats


def expect_gradients(op: Op, call: Call) -> Expectation:
    """An element outside the sample has an infinite bound."""
    inputs = call.inputs
    primal = expect(op, inputs)
    if primal.refusal:
        raise CannotCheck(
            f"a gradient case needs inputs that the reference takes: {primal.refusal}"
        )
    if any(dtype.kind == "c" for dtype in primal.dtypes):
        raise CannotCheck("backward= needs real results, and the reference's are complex")
    names = differentiated(op, inputs)
    with np.errstate(all="ignore"):
        extra = {name: x.values() for name, x in call.tensors.items() if name not in inputs}
        values = {**primal.values, **extra}
        pairs = [Gradient(op, call, values, name).sampled() for name in names]
    return replace(
        primal,
        values=values,
        results=tuple(gradient for gradient, _ in pairs),
        dtypes=tuple(inputs[name].dtype for name in names),
        is_tuple=len(names) > 1,
        bounds=tuple(bound for _, bound in pairs),
    )


def wrong_gradients(
    op: Op, job: Job, position: int, got: Array, holds_poison: Array
) -> tuple[Array, Array]:
    """Which elements are known to be wrong, and what was expected of them."""
    expected, bound = job.expectation.results[position], job.expectation.bounds[position]
    unwritten = holds_poison & ~np.isfinite(bound) if got.itemsize > 2 else np.array(False)
    wrong = np.asarray(~within(got, expected, bound) | unwritten)
    is_sampled = _is_sampled(op, job, position)
    if unwritten.any() or not (wrong.any() or is_sampled):
        return wrong, expected.astype(got.dtype)
    name = differentiated(op, job.call.inputs)[position]
    gradient = Gradient(op, job.call, job.expectation.values, name)
    if wrong.any() and not is_sampled:
        wrong &= ~within(got, expected, bound + gradient.spread(expected))
        if not wrong.any():
            return wrong, expected
    excess = np.nan_to_num(abs(got - expected) / bound, nan=np.inf)[wrong]
    suspects: Iterable[int] = np.flatnonzero(wrong)[np.argsort(-excess)].tolist()
    if not wrong.any():
        suspects = gradient.suspects(got.reshape(-1), holds_poison.reshape(-1))
    expected = expected.copy()
    cleared = 0
    for index in islice(suspects, _MOST_SUSPECTS):
        found = got.reshape(-1)[index : index + 1]
        value, bounds = gradient.element(index)
        room = next((b for b in bounds if within(found, np.array([value]), np.array([b]))[0]), None)
        if room is None:
            wrong.flat[index], expected.flat[index] = True, value
            return wrong, expected.astype(got.dtype)
        wrong.flat[index] = False
        cleared += bool(np.isfinite(room))  # one at a kink says nothing of the others
        if cleared == _MOST_CLEARED:
            break
    return np.zeros(got.shape, bool), expected


def _is_sampled(op: Op, job: Job, position: int) -> bool:
    bound, most = job.expectation.bounds[position], _sample_size(job.call.size)
    return bound.size > most and not (_autograd(op) and np.isfinite(bound).sum() > most)


def _autograd(op: Op) -> Callable[..., Array | None] | None:
    """That of a `kv.torch_reference`: from inputs, a name and incoming gradients, to a gradient."""
    return getattr(op.reference, "gradient", None)


def judged_gradients(op: Op, job: Job, position: int) -> int:
    """An estimate: the sample's share that lies at no kink, of all that the search can reach."""
    bound = job.expectation.bounds[position]
    known = int(np.count_nonzero(np.isfinite(bound)))
    sampled = len(_sample(bound.size, _sample_size(job.call.size)))
    if job.call.size > _MOST_HALVED or not _is_sampled(op, job, position):
        return known
    return known * bound.size // max(sampled, 1)


class Gradient:
    """With respect to one input, in one case. Use it with numpy's warnings off."""

    def __init__(self, op: Op, call: Call, values: Mapping[str, Array], name: str) -> None:
        forward, count = call.inputs, len(call.grad_outputs)
        incoming = [values[numbered(INCOMING, n, count)].astype(np.float64) for n in range(count)]
        weights = np.concatenate([array.reshape(-1) for array in incoming])
        wide = {key: widen(values[key]) for key in forward if key in values}
        self._slopes = Slopes(op, forward, wide, name, weights)
        self._forward, self._incoming = forward, incoming
        self._close = op.compare if isinstance(op.compare, Close) else Close()
        self._dtype: DType = forward[name].dtype
        self._shape = wide[name].shape
        self._cost = max(array.size for array in values.values())
        arithmetic = Arithmetic.of(self._close, values, self._dtype, wide[name])
        self._step = arithmetic.step
        floats = perturbations.floats(values).values()
        self._epsilon = max(float(float_info(array.dtype).eps) for array in floats)
        self._slack = max(_LEAST_SLACK, _ROUNDINGS * self._epsilon, 2 * arithmetic.step)
        self._slack += 2 * arithmetic.drift * (weights.size > wide[name].size)
        self._heaviest = perturbations.largest(weights)

    def sampled(self) -> tuple[Array, Array]:
        """The gradient and a first bound on its error, which `element` may widen."""
        if (whole := self._by_autograd(self._slopes.wide)) is not None:
            size = abs(whole := np.asarray(whole, np.float64))
            usual = perturbations.finite(size).sum() / max(size.size, 1)  # of terms that may cancel
            slope = Slope(size, 0, size + usual / _FINER, 0)  # type: ignore[arg-type]
            return whole, np.where(np.isfinite(whole), self._bound(slope), np.inf)
        gradient, bound = np.zeros(self._shape), np.full(self._shape, np.inf)
        for index in _sample(gradient.size, _sample_size(self._cost)):
            slope = self._slopes.at(index)
            gradient.flat[index], bound.flat[index] = slope.value, self._bound(slope)
        return gradient, bound

    def _by_autograd(self, wide: Mapping[str, Array]) -> Array | None:
        autograd = _autograd(self._slopes.op)
        inputs = own_arguments(self._forward, wide)
        return autograd(inputs, self._slopes.name, self._incoming) if autograd else None

    def spread(self, gradient: Array) -> Array:
        """How far autograd's gradient moves over a step to either side, as it does at a kink."""
        slopes, spread = self._slopes, np.zeros(self._shape)
        step = slopes.steps.reshape(self._shape) * perturbations.noise(0, self._shape)
        for x in (slopes.wide[slopes.name] + step, slopes.wide[slopes.name] - step):
            with suppress(Exception):  # a step may leave the reference's domain
                if (moved := self._by_autograd({**slopes.wide, slopes.name: x})) is not None:
                    spread = np.fmax(spread, abs(moved - gradient))
        return spread

    def element(self, index: int) -> tuple[float, Iterator[float]]:
        """Its value, and ever wider bounds on its error."""
        slope = self._careful_slopes.at(index)
        return slope.value, self._widening(index, slope)

    @cached_property
    def _careful_slopes(self) -> Slopes:
        return self._slopes.for_the_references_precision()

    def _bound(self, slope: Slope) -> float:
        asked = self._close.atol + self._close.rtol * abs(slope.value)
        underflow = float(float_info(self._dtype).smallest_normal)
        rounding = self._slack * (slope.mass + slope.steepest * self._heaviest)
        return slope.doubt + rounding + asked + underflow

    def _widening(self, index: int, slope: Slope) -> Iterator[float]:
        """Adds cancellation, and then how far the slope moves with its step and with the inputs."""
        slopes, bound = self._careful_slopes, self._bound(slope)
        yield bound
        yield (bound := bound + self._cancellation(index, slope))
        step = max(self._step, 4 * slopes.step)
        nearby = (slopes.moved_to(v).at(index) for v in perturbations.perturbed(slopes.wide, step))
        for other in chain([slopes.at(index, _FINER)], nearby):
            yield bound + 2 * abs(other.value - slope.value) + other.doubt

    def _cancellation(self, index: int, slope: Slope) -> float:
        """A flat function's slope is what is left of terms as steep as it is elsewhere."""
        slopes = self._careful_slopes
        wide, x = slopes.wide, slopes.wide[slopes.name]
        scaled = {slopes.name: x * _SMALL / max(perturbations.largest(x), 1)}
        small = {**wide, **perturbations.clipped(slopes.op, scaled)}
        points = (wide, *perturbations.at_unit_size_and_negated(slopes.op, wide), small)
        here, at_unit_size, negated, near_zero = (_steepness(slopes.moved_to(p)) for p in points)
        factors = perturbations.largest_product({n: v for n, v in wide.items() if n != slopes.name})
        usual = max(here, at_unit_size, negated)
        if not slope.mass and (slopes.is_tied(index) or (not usual and 1 in x.shape)):
            # A median of equal values, or the norm of a row of one, moves with no single element.
            return float(max(usual, 1) * factors * abs(slopes.weights).sum())
        if negated > 64 * perturbations.largest_product(wide) * max(1, at_unit_size, here):
            return 0  # an exponential's slope is no difference of terms
        saturated = self._slack * min(4 * usual, max(here, 1))
        room = (
            saturated + _LEAST_SLACK * min(near_zero, factors + near_zero / 256)
        ) * self._heaviest
        far = {slopes.name: np.copysign(_FAR * perturbations.noise(1, x.shape), x)}
        far_away = _steepness(slopes.moved_to({**wide, **perturbations.clipped(slopes.op, far)}))
        is_linear = abs(here - far_away) < _LINEAR * here
        return room if is_linear else room + self._error_of_the_result(index)

    def _error_of_the_result(self, index: int) -> float:
        """A backward pass may start from the stored result, as FlashAttention's does.

        That result's error does not cancel the part that another operand's elements share.
        """
        slopes = self._careful_slopes
        fed, moved = slopes.fed_by(index), next(perturbations.perturbed(slopes.wide, _FORMULA))
        rounding = self._epsilon / 2 * slopes.terms[fed]
        sensitivity = (slopes.moved_to(moved).terms - slopes.terms)[fed]
        error = np.linalg.norm(rounding) + abs(rounding.sum()) + np.linalg.norm(sensitivity)
        others = (x for name, x in perturbations.floats(slopes.wide).items() if name != slopes.name)
        return float(error * max([0.5, *(perturbations.largest(x.mean()) for x in others)]))

    def suspects(self, got: Array, holds_poison: Array) -> Iterator[int]:
        """Elements outside the sample that deserve a check of their own."""
        wide = got.astype(np.float64)
        for odd in (holds_poison, ~np.isfinite(wide)):
            yield from np.flatnonzero(odd)[:1].tolist()
        if self._cost > _MOST_HALVED:
            return
        slopes = self._slopes
        direction = np.where(np.isfinite(wide), slopes.steps * perturbations.noise(0, got.shape), 0)
        claimed = np.nan_to_num(wide) * direction

        def disagreement(start: int, stop: int) -> float:
            part = np.zeros_like(direction)
            part[start:stop] = direction[start:stop]
            return float(claimed[start:stop].sum() - (slopes.changes(part) * slopes.weights).sum())

        start, stop = 0, got.size
        whole = disagreement(start, stop)
        if abs(whole) <= self._slack * abs(claimed).mean():
            return
        while stop - start > 1:
            middle = (start + stop) // 2
            first = disagreement(start, middle)
            if abs(first) >= abs(whole - first):
                stop, whole = middle, first
            else:
                start, whole = middle, whole - first
        yield start


def _steepness(slopes: Slopes) -> float:
    """About the steepest that any result is, along any one element."""
    step = float(np.median(slopes.steps))
    return (
        perturbations.largest(slopes.changes(step * perturbations.noise(0, slopes.steps.shape)))
        / step
    )


def _sample_size(cost: int) -> int:
    return min(_MOST_SAMPLE, max(_LEAST_SAMPLE, _ELEMENT_CALLS // max(cost, 1)))


def _sample(size: int, count: int) -> list[int]:
    if size <= count:
        return list(range(size))
    scattered = splitmix64(size, count - 2) % np.uint64(size)
    return sorted({0, size - 1, *scattered.tolist()})
