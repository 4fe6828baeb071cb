"""Recognising an output that was truncated to a half type, where it should have been rounded."""

import numpy as np

from kernelvet.model.dtypes import Array

_MOST_EXAMINED = 2**13
_LEAST_RANGES, _LEAST_IN_A_RANGE = 3, 12


def rounded_one_way(got: Array, expected: Array, epsilon: float, tiny: float) -> str:
    """The direction that all the errors have, or "".

    A rounded factor or bias shifts a right kernel's errors too. So the evidence must be many
    distinct values, in several ranges of size, which no one factor would explain.
    """
    stride = got.size // _MOST_EXAMINED | 1
    got, expected = got.reshape(-1)[::stride], expected.reshape(-1)[::stride].astype(float)
    with np.errstate(all="ignore"):
        if np.count_nonzero(got != expected.astype(got.dtype)) < _LEAST_RANGES * _LEAST_IN_A_RANGE:
            return ""
        expected, first = np.unique(expected, return_index=True)
        mantissas, exponents = np.frexp(abs(expected))
        errors = (got[first].astype(float) - expected) / np.ldexp(epsilon / 2, exponents)  # in ulps
    telling = (abs(errors) < 2) & (abs(expected) >= tiny)
    errors, mantissas, expected = errors[telling], mantissas[telling], expected[telling]
    half_octaves, outwards = np.floor(2 * np.log2(abs(expected))), np.sign(expected)
    signs = {"towards zero": -outwards, "away from zero": outwards, "down": -1, "up": 1}
    for direction, sign in signs.items():
        along = errors * sign
        fits = abs(along - 0.5) <= 0.5 + 1 / 64
        # An error of a whole place is a shift's: truncation leaves alone what the type can hold.
        is_misrounded = (along > 0.5) & (along < 1 - 1 / 64)
        _, misrounded = np.unique(half_octaves[is_misrounded], return_counts=True)
        is_widespread = np.count_nonzero(misrounded >= _LEAST_IN_A_RANGE) >= _LEAST_RANGES
        if is_widespread and 100 * np.count_nonzero(~fits) <= misrounded.sum():
            least, most = (((along + half) / mantissas)[fits] for half in (-0.5, 0.5))
            if least.max() > most.min() + 1 / 8:  # the factors that each error would allow
                return direction
    return ""
