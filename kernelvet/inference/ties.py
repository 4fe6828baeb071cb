"""Indices that a reference picked among equal scores, in an order that PyTorch leaves open."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array
from kernelvet.oracle.expectation import widen
from kernelvet.oracle.perturbations import floats, noise

_STEP = 2.0**-18  # 32 epsilons of float32
_SEEDS = 12


def with_ties_in_any_order(
    reference: Callable[[Mapping[str, Any]], list[Array]],
    got: Array,
    expected: Array,
    /,
    **inputs: Any,
) -> Array:
    """Which integers are right: equal ones, and indices that move when ties are parted."""
    is_right = np.asarray(got == expected)
    if is_right.all():
        return is_right
    scores = floats({n: widen(x) for n, x in inputs.items() if isinstance(x, np.ndarray)})
    results = enumerate(reference({**inputs, **scores}))
    position = next((n for n, result in results if np.array_equal(result, expected)), None)
    if position is None:
        return is_right
    is_an_index = (got >= 0) & (got < max((x.size for x in scores.values()), default=0))
    for seed in range(_SEEDS):
        shifts = {n: _STEP * (abs(x) + _STEP) * noise(seed, x.shape) for n, x in scores.items()}
        for sign in (1, -1):
            parted = {name: x + sign * shifts[name] for name, x in scores.items()}
            moved = reference({**inputs, **parted})[position]
            is_right = is_right | is_an_index & (
                moved.shape == expected.shape and moved != expected
            )
        if is_right.all():
            break
    return is_right
