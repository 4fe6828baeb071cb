"""How far right arithmetic can stray from the reference, element by element.

The bound is the output's rounding plus what float32 or wider arithmetic could add. The second part
is estimated by running the reference again on other inputs, so it comes as a series of ever wider
bounds, and a right result seldom needs more than the first. docs/comparing.md gives the reasons.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelvet.model.case import Operand, numbered
from kernelvet.model.dtypes import Array, DType, as_dtype, float_info, is_inexact
from kernelvet.model.fill import splitmix64
from kernelvet.model.job import Job
from kernelvet.model.op import Op
from kernelvet.model.tolerance import Close
from kernelvet.oracle import perturbations
from kernelvet.oracle.expectation import as_arrays, call_reference, widen
from kernelvet.oracle.perturbations import Values

_OUTPUT_EPSILONS = 1.5  # three roundings to the output's type
_FORMULA_EPSILONS = 16  # a few operations, each a few units in the last place off
_NARROW_EPSILONS = 4  # of a declared `precision`
_THRESHOLD_EPSILONS = 64
_SHIFT_EPSILONS = 4
_MARGIN = 2  # a nudge samples the error; it does not bound it
_LARGEST_STEP = 2.0**-7
_SMALL_INTEGER = 4
_UNDER_ONE_TERM = 0.25
_POISONED_SHARE = 256
_SAMPLE = 1021
_SHORT_EXTENTS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Arithmetic:
    """What a right kernel may compute in, for one case."""

    dtype: DType
    narrow_epsilon: float
    length: int  # of the longest sum that the shapes allow

    @classmethod
    def of(cls, close: Close, values: Values, output: DType, output_size: int) -> "Arithmetic":
        floats = [d for d in (output, *(v.dtype for v in values.values())) if is_inexact(d)]
        epsilon = max([close.step_epsilon, *(float(float_info(dtype).eps) for dtype in floats)])
        lengths = [max(v.size // max(output_size, 1), *v.shape, 1) for v in values.values()]
        dtype = as_dtype("float64" if epsilon <= np.finfo(np.float64).eps else "float32")
        return cls(dtype, close.step_epsilon, max(lengths, default=1))

    @property
    def epsilon(self) -> float:
        return float(float_info(self.dtype).eps)

    @property
    def formula_step(self) -> float:
        """The relative error of a short formula."""
        return max(_FORMULA_EPSILONS * self.epsilon, _NARROW_EPSILONS * self.narrow_epsilon)

    @property
    def drift(self) -> float:
        """That of a sum taken in order, whose similar terms all round the same way."""
        return self.length / 4 * self.epsilon

    @property
    def step(self) -> float:
        return self.formula_step + min(self.drift, _LARGEST_STEP)


def expected_output(job: Job, position: int) -> Array:
    """The reference's result, plus what an accumulating output held before."""
    results = job.expectation.results
    before = job.expectation.values.get(numbered("out", position, len(results)))
    return results[position] if before is None else np.asarray(results[position] + widen(before))


def as_double(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


class ErrorBound:
    """For one output of one case. Use it with numpy's warnings off."""

    def __init__(self, op: Op, close: Close, job: Job, position: int, output: DType) -> None:
        self._op, self._close, self._job = op, close, job
        self._position, self._output = position, output
        self.expected = as_double(expected_output(job, position))
        self._size = _finite(abs(self.expected))
        self.arithmetic = Arithmetic.of(close, job.expectation.values, output, self.expected.size)

    def widening(self) -> Iterator[Array]:
        """Ever wider bounds, of which the last is the true one. Infinite where anything goes."""
        rounding = self._close.atol + self._close.rtol * self._size
        if is_inexact(self._output):
            info, work = float_info(self._output), float_info(self.arithmetic.dtype)
            underflow = float(info.smallest_subnormal) + float(work.smallest_normal)
            rounding = rounding + _OUTPUT_EPSILONS * float(info.eps) * self._size + underflow
        room = np.zeros(self.expected.shape)
        for term in self._float_terms() if is_inexact(self._output) else self._integer_terms():
            room = np.fmax(room, term)
            yield np.asarray(rounding + room)

    @cached_property
    def _wide(self) -> Values:
        return {name: widen(array) for name, array in self._job.expectation.values.items()}

    def _integer_terms(self) -> Iterator[Array | float]:
        """Only a threshold within reach of rounding moves an integer result."""
        yield 0
        arithmetic, operands = self.arithmetic, perturbations.floats(self._wide)
        step = max(_THRESHOLD_EPSILONS * arithmetic.epsilon, arithmetic.formula_step)
        settled = self.expected.astype(self._output)

        def moved(values: Values) -> Array:
            return np.asarray(self._rerun(values).astype(self._output) != settled)

        reach = {name: step * _finite(abs(array)) for name, array in operands.items()}
        for values in perturbations.nudged_keeping_ties(self._wide, reach):
            yield np.where(moved(values), np.inf, 0)
        if not operands:
            return
        # The x - low of a histogram rounds away the last bits of a small x. But a threshold at
        # zero itself is within no rounding's reach.
        is_sharp = moved(perturbations.off_zero(self._wide, 1)) | moved(
            perturbations.off_zero(self._wide, -1)
        )
        for name, array in operands.items():
            size = perturbations.range_size(self._op, name, array)
            reach[name] = reach[name] + _SHIFT_EPSILONS * arithmetic.epsilon * size
        for values in perturbations.nudged_keeping_ties(self._wide, reach):
            yield np.where(moved(values) & ~is_sharp, np.inf, 0)
        reach = {name: far * (operands[name] != 0) for name, far in reach.items()}
        for values in (
            perturbations.nudged_keeping_ties(self._wide, reach) if is_sharp.any() else ()
        ):
            yield np.where(moved(values), np.inf, 0)

    def _float_terms(self) -> Iterator[Array | float]:
        arithmetic = self.arithmetic
        yield _MARGIN * arithmetic.formula_step * self._size
        if not self._sums_are_exact():
            yield from self._long_terms()
            return
        # No order of adding can round, so one lost term shows however many there are.
        yield from (np.minimum(term, _UNDER_ONE_TERM) for term in self._long_terms())
        yield from self._moves(arithmetic.formula_step)

    def _long_terms(self) -> Iterator[Array | float]:
        arithmetic = self.arithmetic
        usual = self._usual_size()
        room = _MARGIN * arithmetic.step * np.maximum(self._size, usual)
        yield room
        for term in self._moves(arithmetic.step):
            room = np.fmax(room, term)
            yield room
        if arithmetic.dtype == np.float32:
            # Overflow and cancellation inside a formula show only when it runs in float32.
            yield 2 * _MARGIN * self._distance(perturbations.in_float32(self._wide))
        yield from self._cancellations()
        yield from self._conversions()
        sums_many = self._reached_by_few_inputs()
        if arithmetic.drift > _LARGEST_STEP:
            yield np.where(sums_many, room * arithmetic.drift / _LARGEST_STEP, 0)
        if 2 * sums_many.sum() <= sums_many.size:
            # An interpolation's weights are the low bits of a position along the axis.
            extent = max(
                (n for v in (self._size, *self._wide.values()) for n in v.shape), default=1
            )
            yield _MARGIN * usual * min(2 * extent * arithmetic.epsilon, 2 * _LARGEST_STEP)

    def _moves(self, step: float) -> Iterator[Array]:
        overflow = float(float_info(self.arithmetic.dtype).max) * step
        for values in perturbations.nudged(self._wide, step):
            distance = self._distance(values)
            yield np.where(distance < overflow / 4, _MARGIN * distance, np.inf)

    def _cancellations(self) -> Iterator[Array]:
        """A result such as exp(0.001) - 1 or 1 + erf(-5) is what is left of far larger terms."""
        step = self.arithmetic.formula_step
        yield (
            _MARGIN
            * step
            * _finite(abs(self._rerun(perturbations.at_unit_size(self._op, self._wide))))
        )
        opposite = _finite(abs(self._rerun(perturbations.mirrored(self._op, self._wide))))
        largest_term = perturbations.largest_term(self._wide)
        yield step / 2 * np.minimum(opposite, largest_term)
        # No nudge moves the norm of a row of one or two, yet x * scale - mean * scale does round.
        for extent in _SHORT_EXTENTS:
            even, uneven = (perturbations.with_twins(self._wide, extent, by) for by in (0, step))
            if even and uneven:
                distance = abs(self._rerun(uneven, crop=True) - self._rerun(even, crop=True))
                yield np.minimum(_finite(distance), step**0.5 * largest_term)  # but not a jump

    def _conversions(self) -> Iterator[Array]:
        """Integers and attributes are rounded too, as in the angle position * frequency."""
        step = self.arithmetic.formula_step
        for name, value in {**self._job.call.inputs, **self._wide}.items():
            is_integers = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
            for by in (step, -step) if is_integers or type(value) in (int, float) else ():
                # Both to one side, so that the jump of a mask such as i < length drops out.
                near, far = ({**self._wide, name: value * (1 + n * by)} for n in (1, 2))
                yield _MARGIN * _finite(abs(self._rerun(far) - self._rerun(near)))

    def _usual_size(self) -> float:
        """The upper quartile: an FFT or a scan spreads its error over all of its results."""
        sample = np.sort(self._size.reshape(-1)[:: self._size.size // _SAMPLE | 1])
        return float(sample[3 * len(sample) // 4]) if len(sample) else 0

    def _sums_are_exact(self) -> bool:
        operands = self._wide.values()
        return all(_is_whole(v, _SMALL_INTEGER) for v in operands) and _is_whole(
            self.expected, 2**24
        )

    def _reached_by_few_inputs(self) -> Array:
        """The results that a sprinkling of NaNs changes, which most long sums are among."""
        poisoned = dict(self._wide)
        for seed, (name, array) in enumerate(perturbations.floats(self._wide).items()):
            chosen = splitmix64(seed, array.size).reshape(array.shape) % _POISONED_SHARE == 0
            poisoned[name] = np.where(chosen, np.nan, array)
        return np.asarray(self._rerun(poisoned) != self.expected)

    def _distance(self, values: Values) -> Array:
        """Infinite at a pole or at the edge of the domain, where one of the two is not finite."""
        result = self._rerun(values)
        same_sort = np.isfinite(result) == np.isfinite(self.expected)
        return np.where(same_sort, _finite(abs(result - self.expected)), np.inf)

    def _rerun(self, values: Values, crop: bool = False) -> Array:
        """The reference's result on other values; unmoved where it will not take them."""
        job = self._job
        inputs = {
            n: v if isinstance(v, Operand) else values.get(n, v) for n, v in job.call.inputs.items()
        }
        try:
            result = as_arrays(call_reference(self._op, inputs, values))[self._position]
        except Exception:
            return self.expected
        if crop and result.ndim == self.expected.ndim:
            result = np.asarray(result[tuple(map(slice, self.expected.shape))])
        if result.shape != self.expected.shape:
            return self.expected
        before = values.get(numbered("out", self._position, len(job.expectation.results)))
        return as_double(result if crop or before is None else np.asarray(result + before))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _is_whole(values: Array, limit: float) -> bool:
    values = as_double(values)
    return bool((abs(values) <= limit).all() and (values == values.round()).all())


def within(got: Array, expected: Array, bound: Array) -> Array:
    """NaN matches NaN, and an infinity matches whatever might round to it."""
    wide = as_double(got)
    close = abs(wide - expected) <= bound
    if close.all() or not is_inexact(got.dtype):
        return np.asarray(close | np.isinf(bound))
    most = float(float_info(got.dtype).max)
    if "c" in (got.dtype.kind, expected.dtype.kind):
        special = ~np.isfinite(wide) & ~(abs(expected) + bound <= most)
    else:
        overflowed = np.isinf(wide) & (np.sign(wide) * expected + bound >= most)
        special = overflowed | (np.isnan(wide) & np.isnan(expected))
    return np.asarray(close | special | np.isinf(bound))
