"""Which way a result may go when its inputs lie at a threshold, as a quantiser's often do."""

from collections.abc import Iterator

import numpy as np

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.tolerance import Close
from kernelvet.oracle.perturbations import Rerun, declared_range, finite, floats, largest, noise
from kernelvet.strategies.value import MODERATE

_FLOAT32_FORMULA = 2.0**-19
_QUANTISER_STEP = 2.0**-6  # two epsilons of bfloat16
_WHOLE = np.arange(2.0, 64)
# For each way of rounding, the floats on either side of its thresholds.
_BESIDE_THRESHOLDS = {
    np.floor: (np.nextafter(_WHOLE, 0), _WHOLE),
    np.ceil: (_WHOLE, np.nextafter(_WHOLE, 64)),
    np.rint: (np.nextafter(_WHOLE + 0.5, 0), np.nextafter(_WHOLE + 0.5, 64)),
}


def crossings(rerun: Rerun, close: Close, output: DType, formula: float) -> Iterator[Array]:
    """How far an integer result moves within reach of rounding. Ties stay tied: none parts them."""
    expected, operands = rerun.expected, floats(rerun.values)
    plain = min(formula, _FLOAT32_FORMULA)  # without a declared `precision`
    step = max(formula, 4 * plain, _QUANTISER_STEP * close.quantises)
    for seed in range(18 if operands else 0):
        shifts = {}
        for name, x in operands.items():
            # The x - low of a histogram rounds away the last bits of a small x.
            ends = largest(np.array(declared_range(rerun.op, name, MODERATE), float))
            reach = step * finite(abs(x)) + plain / 4 * ends
            signs = np.where(x.real < 0, -1, 1) * noise(seed // 2, x.shape, keys=abs(x))
            # First all one way, since noise averages out of a count.
            by = reach * (signs if seed > 1 else 1)
            shifts[name] = by if seed % 2 else -by
        # From just beside a zero, since a threshold there is within no rounding's reach.
        near, far = (
            rerun({name: x + share * shifts[name] for name, x in operands.items()}).astype(output)
            for share in (2.0**-150, 1)
        )
        move = abs(far.astype(float) - near)
        yield np.minimum(move, 1) if close.quantises else 2 * move
    if operands and output.itemsize <= 2:
        # The end of an absmax quantiser's range is a number divided by itself, whatever its size.
        is_end = np.isin(expected, (expected.min(), expected.max())) & (abs(expected) > 2)
        small = {name: np.sign(x) * abs(x) ** 0.125 / 128 for name, x in operands.items()}
        yield is_end & (abs(rerun(small) - expected) <= 1)


def merely_rounded(rerun: Rerun) -> Array | bool:
    """The results that are an exact half or integer of the input, rounded with no arithmetic."""
    expected = rerun.expected
    for name, x in floats(rerun.values).items():
        if x.shape != expected.shape or x.dtype.kind == "c" or _has_fractions(expected.real):
            continue
        saturated = rerun({name: np.full_like(x, 100)})
        for rounding, probes in _BESIDE_THRESHOLDS.items():
            is_exact = (2 * x == np.rint(2 * x)) & (abs(expected - x) <= 1) & (saturated > 2)
            for probe in np.ravel(probes, "F"):
                if is_exact.any():
                    result = rerun({name: np.full_like(x, probe)})
                    is_exact &= result == np.minimum(rounding(probe), saturated)
            if is_exact.any():
                return np.asarray(is_exact)
    return False


def _has_fractions(values: Array) -> bool:
    return bool((values > np.floor(values)).any())
