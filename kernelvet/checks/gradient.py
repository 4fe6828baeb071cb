"""What a backward pass should give, from the forward reference alone, by finite differences."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kernelvet.checks.expectation import as_arrays, call_reference, expect, widen
from kernelvet.model.case import INCOMING, RESULT, View, numbered
from kernelvet.model.dtypes import Array, float_info, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import splitmix64
from kernelvet.model.job import Expectation
from kernelvet.model.op import Op

_STEP = 2.0**-14
_LEAST_SLACK = 2.0**-12  # a backward pass is a long formula, and its faults are gross
_ROUNDINGS = 8  # in a half type, a saved activation is rounded too
_KINK = 0.01
# Each checked element costs two reference calls, so a large tensor has a sample checked.
_ELEMENT_CALLS = 2**18
_LEAST_SAMPLE, _MOST_SAMPLE = 8, 256


def forward_inputs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        n: value for n, value in inputs.items() if n.partition("[")[0] not in (INCOMING, RESULT)
    }


def differentiated(op: Op, inputs: Mapping[str, Any]) -> list[str]:
    """The inputs that get a gradient: `wrt`, or else every real float tensor."""
    floats = [
        name
        for name, view in forward_inputs(inputs).items()
        if isinstance(view, View) and is_inexact(view.dtype) and view.dtype.kind != "c"
    ]
    if unfit := [name for name in op.wrt if name not in floats]:
        raise CannotCheck(f"wrt names {unfit[0]!r}, which is not a real float tensor")
    return list(op.wrt) or floats


def expect_gradients(op: Op, inputs: Mapping[str, Any]) -> Expectation:
    forward = forward_inputs(inputs)
    primal = expect(op, forward)
    if primal.refusal:
        raise CannotCheck(
            f"a gradient case needs inputs that the reference takes: {primal.refusal}"
        )
    extra = {name: inputs[name].values() for name in inputs.keys() - forward.keys()}
    count = len(primal.results)
    incoming = [extra[numbered(INCOMING, n, count)].astype(np.float64) for n in range(count)]
    wide = {name: widen(values) for name, values in primal.values.items()}
    names = differentiated(op, inputs)
    epsilon = max(float(float_info(inputs[name].dtype).eps) for name in names)
    slack = max(_LEAST_SLACK, _ROUNDINGS * epsilon)
    with np.errstate(all="ignore"):
        pairs = [_gradient(op, forward, wide, name, incoming, slack) for name in names]
    return replace(
        primal,
        values={**primal.values, **extra},
        results=tuple(gradient for gradient, _ in pairs),
        dtypes=tuple(inputs[name].dtype for name in names),
        is_tuple=len(names) > 1,
        bounds=tuple(bound for _, bound in pairs),
    )


def _gradient(
    op: Op,
    inputs: Mapping[str, Any],
    wide: Mapping[str, Array],
    name: str,
    incoming: list[Array],
    slack: float,
) -> tuple[Array, Array]:
    """The gradient and its error bound, which is infinite where nothing is known."""
    x = wide[name].copy()
    flat = x.reshape(-1)
    weights = np.concatenate([array.reshape(-1) for array in incoming])

    def outputs() -> Array:
        try:
            results = as_arrays(call_reference(op, inputs, {**wide, name: x}))
            return np.concatenate([r.reshape(-1) for r in results], dtype=float).reshape(
                weights.shape
            )
        except Exception:  # a step may leave the reference's domain
            return np.full(weights.shape, np.nan)

    centre = outputs()
    gradient, bound = np.zeros(x.size), np.full(x.size, np.inf)
    steepest = 1.0
    typical = float(np.median(abs(flat))) if x.size else 0
    for index in _sample(x.size, max(x.size, weights.size)):
        value = flat[index]
        step = _STEP * (max(abs(value), typical / 16) or 1)
        slopes = []
        for signed in (step, -step):
            flat[index] = value + signed
            slopes.append((outputs() - centre) / signed)
        flat[index] = value
        right, left = slopes[0] * weights, slopes[1] * weights
        # The two one-sided slopes bracket the true one, and part widely at a kink or a jump.
        gap, mass = abs(right - left).sum(), abs(right).sum() + abs(left).sum()
        if gap <= _KINK * mass and np.isfinite(mass):
            gradient[index] = (right + left).sum() / 2
            bound[index] = gap + slack * mass / 2
            steepest = max(steepest, abs(slopes[0]).max(initial=0))
    bound += slack * steepest * abs(weights).max(initial=0)
    return gradient.reshape(x.shape), bound.reshape(x.shape)


def _sample(size: int, cost: int) -> Array:
    count = min(_MOST_SAMPLE, max(_LEAST_SAMPLE, _ELEMENT_CALLS // max(cost, 1)))
    if size <= count:
        return np.arange(size)
    scattered = (splitmix64(size, count - 2) % np.uint64(size)).astype(np.int64)
    return np.unique([0, size - 1, *scattered])
