"""How far right arithmetic can stray from the reference, element by element.

The bound is the output's rounding, plus the largest of three estimates: the drift of a sum, the
reference's sensitivity to its inputs, and cancellation. They run the reference again, so they are
tried in turn, and most right results need no rerun. docs/comparing.md states the rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from kernelvet.model.dtypes import (
    Array,
    DType,
    as_dtype,
    float_info,
    has_infinities,
    is_float8,
    is_inexact,
)
from kernelvet.model.tolerance import Close
from kernelvet.oracle import perturbations, thresholds
from kernelvet.oracle.expectation import as_double
from kernelvet.oracle.perturbations import Rerun, Values, finite, largest, map_floats

_OUTPUT_EPSILONS = 1.5  # three roundings to the output's type
_FLOAT8_EPSILONS = 1  # nothing is computed in float8: one rounding, after that of a half type
_FORMULA_EPSILONS = 16  # a few operations, each a few units in the last place off
_NARROW_EPSILONS = 4  # of a declared `precision`
_MARGIN = 2  # a perturbation samples the error; it does not bound it
_LARGEST_STEP = 2.0**-7
_VANISHING = 2.0**-12  # of a formula's error: far below the last place of its terms
_CLOSE_BY, _NEARBY, _MORE_TRIES = 2.0**-10, 2.0**-3, 6
_SAMPLE = 1021
_FLOAT32, _FLOAT64 = as_dtype("float32"), as_dtype("float64")


@dataclass(frozen=True)
class Arithmetic:
    """What a right kernel may compute in, for one case."""

    dtype: DType
    formula: float  # the relative error of a short formula
    drift: float  # that of the longest sum that the shapes allow, taken in order

    @classmethod
    def of(cls, close: Close, values: Values, output: DType, like: Array) -> "Arithmetic":
        dtypes = filter(is_inexact, (output, *(x.dtype for x in values.values())))
        coarsest = max([close.step_epsilon, *(float(float_info(d).eps) for d in dtypes)])
        dtype = _FLOAT64 if coarsest <= float_info(_FLOAT64).eps else _FLOAT32
        epsilon = float(float_info(dtype).eps)
        length = max(
            max(x.size // max(like.size, 1), *x.shape, 1) for x in (like, *values.values())
        )
        formula = max(_FORMULA_EPSILONS * epsilon, _NARROW_EPSILONS * close.step_epsilon)
        return cls(dtype, formula, length / 4 * epsilon)

    @property
    def step(self) -> float:
        return self.formula + min(self.drift, _LARGEST_STEP)


def error_bounds(rerun: Rerun, close: Close, output: DType) -> Iterator[Array]:
    """Ever wider bounds, of which the last is the true one. Infinite where anything goes."""
    size = finite(abs(rerun.expected))
    rounding = close.atol + close.rtol * size
    if is_inexact(output):
        info = float_info(output)
        epsilons = _FLOAT8_EPSILONS if is_float8(output) else _OUTPUT_EPSILONS
        rounding += epsilons * float(info.eps) * size + float(info.smallest_subnormal)
    room = np.zeros(size.shape)
    for estimate in _estimates(rerun, close, output, size):
        room = np.fmax(room, estimate)
        yield np.asarray(rounding + room)


def _estimates(rerun: Rerun, close: Close, output: DType, size: Array) -> Iterator[Array]:
    arithmetic = Arithmetic.of(close, rerun.job.expectation.values, output, size)
    yield _MARGIN * arithmetic.formula * size * is_inexact(output)
    if is_inexact(output):
        estimates = _of_floats(rerun, arithmetic, size)
    else:
        estimates = thresholds.crossings(rerun, close, output, arithmetic.formula)
    is_exact = False if close.quantises else thresholds.merely_rounded(rerun)
    yield from (np.where(is_exact, 0, estimate) for estimate in estimates)
    if arithmetic.dtype == _FLOAT64 and perturbations.works_in_float32(
        rerun.op, rerun, rerun.values
    ):
        in_float32 = replace(close, step_epsilon=float(float_info(_FLOAT32).eps))
        yield from _estimates(rerun, in_float32, output, size)


def _of_floats(rerun: Rerun, arithmetic: Arithmetic, size: Array) -> Iterator[Array]:
    info, product = float_info(arithmetic.dtype), perturbations.largest_product(rerun.values)
    yield np.array(float(info.tiny) * min(product, 2**24))  # a factor may underflow
    # No order of adding small integers can round, so one lost term shows among any number.
    is_exact = all(_is_whole(x, 4) for x in rerun.values.values()) and _is_whole(size, 2**24)
    for estimate in _of_long_formulas(rerun, arithmetic, size):
        yield np.minimum(estimate, 0.25) if is_exact else estimate
    # Only the rounding of an input, and not a long sum's drift, can excuse a non-finite result.
    for values in perturbations.perturbed(rerun.values, arithmetic.formula):
        result = rerun(values)
        move = finite(abs(result - rerun.expected))
        terms_overflow = np.minimum(move / arithmetic.formula, product) > float(info.max) / 4
        at_a_pole = np.isfinite(result) != np.isfinite(rerun.expected)
        yield np.where(at_a_pole | terms_overflow, np.inf, _MARGIN * move)
    fine = _FORMULA_EPSILONS * float(info.eps)
    for values in perturbations.perturbed_with_ties_kept(rerun.values, fine):  # over a threshold
        yield _MARGIN * finite(abs(rerun(values) - rerun.expected))
    if rerun.op.example:
        yield np.where(_is_out_of_range(rerun, float(info.max)), np.inf, 0)


def _is_out_of_range(rerun: Rerun, most: float) -> Array:
    """Where an inferred range of values leads to 0/0, or to an overflow along the way."""
    expected, values = rerun.expected, rerun.values
    smaller = rerun(map_floats(values, lambda x: x / 16))
    is_out = np.isnan(expected) | (np.isinf(expected) & np.isfinite(smaller))
    if any(x.size > expected.size for x in values.values()):  # a product, less its small factors
        large = rerun(map_floats(values, lambda x: np.where(abs(x) < 1, 1, x)))
        is_out |= (abs(large) > most) & (abs(expected) <= most)
    return np.asarray(is_out)


def _of_long_formulas(rerun: Rerun, arithmetic: Arithmetic, size: Array) -> Iterator[Array]:
    sample = np.sort(size.reshape(-1)[:: size.size // _SAMPLE | 1])
    quartile, step = largest(sample[3 * len(sample) // 4 :][:1]), arithmetic.step
    yield (room := _MARGIN * np.maximum(step * size, np.minimum(step * quartile, size / 32)))
    is_sum = rerun(perturbations.sprinkled_with_nans(rerun.values)) != rerun.expected
    if 2 * is_sum.sum() <= is_sum.size:  # an interpolation's weights are a position's low bits
        step = arithmetic.formula + min(8 * arithmetic.drift, 2 * _LARGEST_STEP)
    cancellation = _cancellation(rerun, arithmetic, size, _MARGIN * step * quartile)
    yield next(cancellation)  # the cheap part first
    for move in _sensitivity(rerun, arithmetic):
        yield (room := np.fmax(room, finite(abs(move))))
    yield np.where(is_sum, room * arithmetic.drift / _LARGEST_STEP, 0)
    yield from cancellation


def _sensitivity(rerun: Rerun, arithmetic: Arithmetic) -> Iterator[Array]:
    """How far the reference moves when its inputs change by as much as rounding might."""
    values, step = rerun.values, arithmetic.formula
    for changed in perturbations.perturbed(values, arithmetic.step):
        yield _MARGIN * (rerun(changed) - rerun.expected)
    # Integers and attributes round too, as in position * frequency. Both steps are to one side, so
    # that the jump of a mask such as i < length drops out.
    for name, x in {**rerun.job.call.inputs, **values}.items():
        is_integers = isinstance(x, np.ndarray) and x.dtype.kind in "iu"
        for by in (step, -step) if is_integers or type(x) in (int, float) else ():
            yield _MARGIN * (rerun({name: x * (1 + 2 * by)}) - rerun({name: x * (1 + by)}))
    # The norm of a row of one or two ignores its inputs, yet x * scale - mean * scale rounds.
    most = step**0.5 * perturbations.largest_product(values)  # or it is a jump
    for extent in {n for x in values.values() for n in x.shape} & {1, 2, 3, 4}:
        even, uneven = (perturbations.with_axes_doubled(values, extent, by) for by in (0, step))
        tied = perturbations.attributes_doubled(rerun, extent)
        for attributes in ({}, tied) if tied else ({},):
            one, other = (rerun({**each, **attributes}, crop=True) for each in (even, uneven))
            yield np.minimum(abs(other - one), most)


def _cancellation(
    rerun: Rerun, arithmetic: Arithmetic, size: Array, spread: float
) -> Iterator[Array]:
    """A result such as exp(0.001) - 1 or 1 + erf(-5) is what is left of far larger terms.

    `spread` is the error that an FFT, a scan or an interpolation may share among its results.
    """
    values, step = rerun.values, arithmetic.formula
    elsewhere = perturbations.at_unit_size_and_negated(rerun.op, values)
    at_unit_size, negated = (finite(abs(rerun(changed))) for changed in elsewhere)
    most = perturbations.largest_product(values) * max(1, largest(at_unit_size))
    is_exponential = negated > 64 * most  # exp(-x) is no difference of terms, as exp(x) shows

    def left_of(terms: Array) -> Array:
        """A result far below its terms' last place can vanish, but not grow or change sign."""
        room = np.where(size > step * _VANISHING * terms, step / 2 * terms, size)
        return np.asarray(room * ~is_exponential)

    terms = np.minimum(np.maximum(4 * at_unit_size, negated), 4 * most)
    is_spread = (size > step * _VANISHING * negated) & ~is_exponential.any()
    yield np.maximum(left_of(terms), is_spread * min(spread, most))
    for changed in perturbations.each_at_unit_size(rerun.op, values):  # as in g * (exp(x) - 1)
        yield left_of(4 * np.minimum(finite(abs(rerun(changed))), most))
    # Where the reference's own formula cancels, as float32 or a fine step shows, anything is left.
    own_error = _error_in_float32(rerun, values, rerun.expected)
    is_lost = (own_error > size / 2**12) & (size > float_info(arithmetic.dtype).tiny)
    cancels = (size == 0) | (is_lost & ~is_exponential)
    if not perturbations.works_in_float32(rerun.op, rerun, values):
        cancels |= rerun(map_floats(values, lambda x: x * (1 + 2.0**-46))) == rerun.expected
    yield np.where(cancels, np.maximum(step / 2 * terms, min(spread, most)), 0)
    scale = 4 * float(float_info(arithmetic.dtype).eps / float_info(_FLOAT32).eps)
    yield scale * own_error
    for moved in islice(perturbations.perturbed(values, _CLOSE_BY), _MORE_TRIES):
        yield scale * _error_in_float32(rerun, moved, rerun(moved))  # one try may have been lucky
    # What cancels may show its terms only further away: a divergence is flat where it is 0.
    for moved in islice(
        perturbations.perturbed(values, _NEARBY), _MORE_TRIES * bool(cancels.any())
    ):
        exact, stepped = rerun(moved), rerun(next(perturbations.perturbed(moved, step)))
        own_error = _error_in_float32(rerun, moved, exact)
        yield np.fmax(scale * own_error, finite(abs(stepped - exact))) * cancels


def _error_in_float32(rerun: Rerun, values: Values, exact: Array) -> Array:
    """0 if the reference will not take the values, or overflows."""
    narrow = map_floats(values, lambda x: x.astype("F" if x.dtype.kind == "c" else "f"))
    result = rerun(narrow, overflow="raise")
    return finite(abs(result - exact)) * (result is not rerun.expected)


def _is_whole(values: Array, limit: float) -> bool:
    return bool((abs(values) <= limit).all() and (values == np.rint(values)).all())


def within(got: Array, expected: Array, bound: Array) -> Array:
    """NaN matches NaN, and an infinity matches whatever might round to it.

    A float8 that overflows may also be the largest finite one, as CUDA's conversions make it, or
    NaN if its type has no infinity.
    """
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
    if is_float8(got.dtype):
        is_end = (abs(wide) == most) & (np.sign(wide) == np.sign(expected))
        is_end |= np.isnan(wide) & (not has_infinities(got.dtype))
        special |= is_end & (abs(expected) + bound >= most)
    return np.asarray(close | special | np.isinf(bound))
