"""How far right floating-point arithmetic can stray from the reference, element by element.

The bound is the output's rounding plus what float32 or wider arithmetic could add. The second part
is estimated, by seeing how far the reference's own result moves when its inputs are nudged.
docs/comparing.md gives the reasons for each term.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from kernelvet.checks.expectation import widen
from kernelvet.model.dtypes import Array, DType, float_info, is_inexact
from kernelvet.model.fill import splitmix64
from kernelvet.model.tolerance import Close

Rerun = Callable[[Mapping[str, Array]], Array | None]  # None where the reference refuses

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)
_BASE_ROUNDINGS = 16  # a few operations, each a few units in the last place off
_NUDGE_EPSILONS = 4
_RANDOM_NUDGES = 4
_FEW_VALUES = 8
_SMALL_INTEGER = 4


def working_dtype(values: Mapping[str, Array], output: DType) -> DType:
    """float64 only where every float in sight is that wide."""
    floats = [d for d in (output, *(v.dtype for v in values.values())) if is_inexact(d)]
    return _FLOAT64 if all(float_info(dtype).bits == 64 for dtype in floats) else _FLOAT32


def rounding_bound(expected: Array, output: DType, close: Close) -> Array:
    """The part of the bound that needs no rerun. Most right results are within it."""
    if not is_inexact(output):
        return np.asarray(close.atol + close.rtol * abs(expected))
    info = float_info(output)
    relative = float(info.eps) + close.rtol
    return np.asarray(relative * abs(expected) + (float(info.smallest_subnormal) + close.atol))


def arithmetic_bound(
    expected: Array, output: DType, close: Close, values: Mapping[str, Array], rerun: Rerun
) -> Array:
    work = working_dtype(values, output)
    info = float_info(work)
    epsilon = float(info.eps)
    wide = {name: widen(array) for name, array in values.items()}
    moved = _sensitivity(expected, wide, work, rerun)
    if not is_inexact(output):
        return moved * _NUDGE_EPSILONS  # only a tie or a threshold moves an integer result
    roundings = _BASE_ROUNDINGS + _accumulation(values, expected.size)
    per_rounding = moved + epsilon * abs(expected)
    bound = roundings * per_rounding + _cancellation(expected, wide, epsilon, rerun)
    if _is_whole(expected, 2**24) and all(_is_whole(v, _SMALL_INTEGER) for v in wide.values()):
        # Such sums are exact in any order, so one lost term shows however many there are.
        bound = np.minimum(bound, np.maximum(0.25, 2 * per_rounding))
    steps = 4 * close.step_epsilon / epsilon * per_rounding
    if close.step_epsilon:
        steps = steps + _cancellation(expected, wide, close.step_epsilon, rerun)
    return np.asarray(bound + steps + float(info.smallest_normal))


def _accumulation(values: Mapping[str, Array], output_size: int) -> float:
    """How many roundings' worth of error the longest sum that these shapes allow can gather."""
    length = max(
        (max(v.size // max(output_size, 1), *v.shape, 1) for v in values.values()), default=1
    )
    # Equal terms round the same way each time, so their errors add up; others partly cancel.
    repetitive = any(_is_repetitive(widen(v)) for v in values.values() if v.size > _FEW_VALUES)
    return max(length / 2 if repetitive else 0, 4 * math.sqrt(length))


def _is_repetitive(values: Array) -> bool:
    sample = values.reshape(-1)[:: max(1, values.size // 1021)]
    _, counts = np.unique(sample, return_counts=True)
    narrow = abs(sample - sample[0]).max() < abs(sample[0]) / 8
    return bool(narrow or counts.max() * _FEW_VALUES > sample.size or counts.min() > 2)


def _is_whole(values: Array, limit: float) -> bool:
    values = values if is_inexact(values.dtype) else values.astype(np.float64)
    return bool(((values == values.round()) & (abs(values) <= limit)).all())


def _sensitivity(expected: Array, wide: Mapping[str, Array], work: DType, rerun: Rerun) -> Array:
    """How far each result moves for one rounding of each input, or within the reference itself."""
    step = _NUDGE_EPSILONS * float(float_info(work).eps)
    moved = np.zeros(expected.shape)
    for nudged in _nudged(wide, step):
        moved = np.fmax(moved, _distance(rerun(nudged), expected) / _NUDGE_EPSILONS)
    if work == _FLOAT32:
        # Cancellation inside a formula shows only when the formula itself runs in float32.
        narrow = {name: _narrow(array) for name, array in wide.items()}
        moved = np.fmax(moved, _distance(rerun(narrow), expected) / _BASE_ROUNDINGS * 2)
    return moved


def _nudged(wide: Mapping[str, Array], step: float) -> Iterator[dict[str, Array]]:
    floats = {name: array for name, array in wide.items() if is_inexact(array.dtype)}
    if not floats:
        return
    for name, array in floats.items():  # one operand at a time, or a ratio would not move
        yield {**wide, name: array * (1 + step)}
        yield {**wide, name: array * (1 - step)}
        yield {**wide, name: array + abs(array) * step}
    for seed in range(_RANDOM_NUDGES):
        nudged = dict(wide)
        for position, (name, array) in enumerate(floats.items()):
            noise = splitmix64(seed << 8 | position, array.size).view(np.int64) * 2.0**-63
            nudged[name] = array * (
                1 + step * np.copysign(0.5 + abs(noise), noise).reshape(array.shape)
            )
        yield nudged


def _narrow(values: Array) -> Array:
    if not is_inexact(values.dtype):
        return values
    return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32)


def _distance(result: Array | None, expected: Array) -> Array:
    if result is None:
        return np.zeros(expected.shape)
    distance = abs(np.subtract(widen(result), expected, dtype=np.result_type(expected, np.float64)))
    return np.where(np.isfinite(distance), distance, 0)


def _cancellation(
    expected: Array, wide: Mapping[str, Array], epsilon: float, rerun: Rerun
) -> float:
    """Room for a result such as 1 + erf(-5): the remains of terms of the op's usual size."""
    largest = max([1.0, *(_largest(v) for v in wide.values() if is_inexact(v.dtype))])
    usual = _largest(expected)
    for factor in (-1, 1 / largest):
        scaled = {name: v * factor if is_inexact(v.dtype) else v for name, v in wide.items()}
        if (result := rerun(scaled)) is not None:
            usual = max(usual, _largest(widen(result)))
    return 4 * epsilon * min(usual, largest)


def _largest(values: Array) -> float:
    return float(np.max(abs(values), where=np.isfinite(values), initial=0))
