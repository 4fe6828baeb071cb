"""The reference's derivatives at one point, by finite differences."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernelvet.model.dtypes import Array, float_info, is_inexact
from kernelvet.model.op import Op
from kernelvet.oracle import perturbations
from kernelvet.oracle.expectation import call_reference
from kernelvet.oracle.perturbations import Values

_STEP, _FLOAT32_STEP = 2.0**-14, 2.0**-10
_KINK = 0.01
_REFERENCE_EPSILONS = 4


@dataclass(frozen=True)
class Slope:
    """One element of a gradient."""

    value: float
    doubt: float  # the error of `value` itself: infinite at a kink or a jump
    mass: float  # the sum of its terms' sizes
    steepest: float  # of the results, before they are weighted


class Slopes:
    """Of the results, weighted by the incoming gradient, with respect to the input `name`."""

    def __init__(
        self,
        op: Op,
        inputs: Mapping[str, Any],
        wide: Values,
        name: str,
        weights: Array,
        in_float32: bool = False,
    ) -> None:
        self.op, self.wide, self.name, self.weights = op, wide, name, weights
        self.step = _FLOAT32_STEP if in_float32 else _STEP
        self._inputs, self._in_float32 = inputs, in_float32
        self._flat = wide[name].flatten()
        self._epsilon = float(np.finfo(np.float32 if in_float32 else np.float64).eps)
        self._centre = self._results(self._flat)
        sizes = abs(self._flat)
        typical = np.partition(sizes, sizes.size // 2)[sizes.size // 2] if sizes.size else 0
        sizes = np.fmax(sizes, typical / 16)
        self.steps = self.step * np.where(sizes > 0, sizes, 1)

    def moved_to(self, wide: Values) -> "Slopes":
        return Slopes(self.op, self._inputs, wide, self.name, self.weights, self._in_float32)

    def for_the_references_precision(self) -> "Slopes":
        """With longer steps, if the reference works in float32 inside."""
        in_float32 = perturbations.works_in_float32(
            self.op,
            lambda values: self._results(values[self.name]),
            {self.name: self.wide[self.name]},
        )
        return Slopes(self.op, self._inputs, self.wide, self.name, self.weights, in_float32)

    def at(self, index: int, finer: int = 1) -> Slope:
        step, flat = self.steps[index] / finer, self._flat
        value, sides = flat[index], []
        for signed in (step, -step):
            flat[index] = value + signed
            sides.append((self._results(flat) - self._centre) / signed)
        flat[index] = value
        right, left = sides[0] * self.weights, sides[1] * self.weights
        # The two one-sided slopes bracket the true one, and part widely at a kink or a jump.
        gap, mass = abs(right - left).sum(), (abs(right).sum() + abs(left).sum()) / 2
        if not (gap <= 2 * _KINK * mass < np.inf):
            return Slope(0, np.inf, 0, 0)
        doubt = gap + self._rounding / step
        return Slope((right + left).sum() / 2, doubt, mass, abs(sides[0]).max(initial=0))

    def changes(self, direction: Array) -> Array:
        """How far each result moves when the whole input moves by `direction`."""
        forward, back = self._results(self._flat + direction), self._results(self._flat - direction)
        changes = (forward - back) / 2
        return np.where(np.isfinite(changes), changes, 0)

    @property
    def terms(self) -> Array:
        """The results, each times its weight."""
        return perturbations.finite(self._centre * self.weights)

    def fed_by(self, index: int) -> Array:
        """Which results a NaN in this element would reach."""
        flat = self._flat.copy()
        flat[index] = np.nan
        return np.asarray(np.isnan(self._results(flat)))

    def is_tied(self, index: int) -> bool:
        return bool(np.count_nonzero(self._flat == self._flat[index]) > 2)

    @cached_property
    def _rounding(self) -> float:
        """The least change that the reference is sure to show."""
        return _REFERENCE_EPSILONS * self._epsilon * perturbations.largest(self.terms)

    def _results(self, flat: Array) -> Array:
        values = {**self.wide, self.name: flat.reshape(self.wide[self.name].shape)}
        try:
            results = call_reference(self.op, self._inputs, values)
            floats = [result for result in results if is_inexact(result.dtype)]
            self._epsilon = max([self._epsilon, *(float(float_info(r.dtype).eps) for r in floats)])
            joined = [r.reshape(-1) if is_inexact(r.dtype) else np.zeros(r.size) for r in results]
            return np.concatenate(joined, dtype=float, casting="unsafe").reshape(self.weights.shape)
        except Exception:  # a step may leave the reference's domain
            return np.full(self.weights.shape, np.nan)
