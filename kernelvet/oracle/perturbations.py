"""Inputs that rounding could not tell from a case's own, to see how far the reference moves."""

import math
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from kernelvet.model.dtypes import Array, is_inexact
from kernelvet.model.fill import splitmix64
from kernelvet.model.op import Op
from kernelvet.strategies.value import MODERATE

Values: TypeAlias = Mapping[str, Array]

_RANDOM_NUDGES = 8
_SPARE_ELEMENTS = 2**18
_SMALL = 2.0**-8
_MINUTE = 2.0**-30
_NEGLIGIBLE = 2.0**-200


def floats(values: Values) -> dict[str, Array]:
    return {name: array for name, array in values.items() if is_inexact(array.dtype)}


def noise(seed: int, shape: tuple[int, ...]) -> Array:
    """From 0.5 to 1.5, of either sign."""
    return _signed(splitmix64(seed, math.prod(shape))).reshape(shape)


def _signed(bits: Array) -> Array:
    fraction = bits.view(np.int64) * 2.0**-63
    return np.asarray(fraction + np.copysign(0.5, fraction))


def nudged(wide: Values, step: float) -> Iterator[Values]:
    """With each float changed by about `step` of itself."""
    operands = floats(wide)
    # The first goes both ways: a result that saturates, as a norm does, may move in only one.
    for seed, by in [(0, -step), *((n, step) for n in range(_RANDOM_NUDGES))] if operands else []:
        changed = {
            name: array * (1 + by * noise(seed << 8 | position, array.shape))
            for position, (name, array) in enumerate(operands.items())
        }
        yield {**wide, **changed}
    for name, array in operands.items():  # one operand at a time, or a ratio would not move
        yield {**wide, name: array * (1 + step)}
        yield {**wide, name: array * (1 - step)}


def nudged_keeping_ties(wide: Values, reach: Values) -> Iterator[Values]:
    """With each float moved by about its `reach`.

    Equal values stay equal: no rounding parts them, so how a tie is broken still matters.
    """
    for seed in range(_RANDOM_NUDGES if reach else 0):
        multiplier = splitmix64(seed, 1)[0] | np.uint64(1)
        changes = {}
        for name, far in reach.items():
            bits = np.array(abs(wide[name]), ndmin=1).view(np.uint64)
            by = _signed((bits ^ bits >> 32) * multiplier).reshape(wide[name].shape)
            changes[name] = by * np.where(wide[name].real < 0, -far, far)
        for sign in (1, -1):
            yield {**wide, **{name: wide[name] + sign * by for name, by in changes.items()}}


def off_zero(wide: Values, sign: int) -> Values:
    """With each float zero replaced by a number too small for any other threshold."""
    return {**wide, **{n: np.where(a == 0, sign * _NEGLIGIBLE, a) for n, a in floats(wide).items()}}


def range_size(op: Op, name: str, drawn: Array) -> float:
    """The magnitude of the ends of the range that an operand is drawn from."""
    if isinstance(declared := _declared_values(op, name), tuple):
        return largest(np.array(declared, float))
    return largest(_as_declared(op, name, np.array(float(MODERATE)), drawn))


def in_float32(wide: Values) -> Values:
    narrow = {
        name: array.astype(np.complex64 if array.dtype.kind == "c" else np.float32)
        for name, array in floats(wide).items()
    }
    return {**wide, **narrow}


def at_unit_size(op: Op, wide: Values) -> Values:
    """Each float as 1 or -1, or the nearest value that the op declares."""
    units = {name: np.where(a.real < 0, -1, 1).astype(a.dtype) for name, a in floats(wide).items()}
    return {**wide, **{name: _as_declared(op, name, a, wide[name]) for name, a in units.items()}}


def mirrored(op: Op, wide: Values) -> Values:
    """Each float negated, or the nearest value that the op declares."""
    return {**wide, **{name: _as_declared(op, name, -a, a) for name, a in floats(wide).items()}}


def near_zero(op: Op, wide: Values, name: str) -> Values:
    """With one operand small, or the nearest value that the op declares."""
    small = wide[name] * _SMALL / (largest(wide[name]) or 1)
    return {**wide, name: _as_declared(op, name, small, wide[name])}


def with_twins(wide: Values, extent: int, step: float) -> Values | None:
    """Each axis of this extent followed by a copy, `step` away. None if none or too many are."""
    most = max((array.size for array in wide.values()), default=0)
    longest = max((array.size << array.shape.count(extent) for array in wide.values()), default=0)
    if longest > 4 * most + _SPARE_ELEMENTS or not any(extent in a.shape for a in wide.values()):
        return None
    longer = {}
    for name, array in wide.items():
        for axis in np.flatnonzero(np.equal(array.shape, extent)):
            twin = array * (1 + step) if is_inexact(array.dtype) else array
            array = np.concatenate([array, twin], axis)
        longer[name] = array
    return longer


def _declared_values(op: Op, name: str) -> object:
    spec = op.inputs.get(name) if isinstance(op.inputs, Mapping) else None
    return getattr(spec, "values", None)


def _as_declared(op: Op, name: str, changed: Array, drawn: Array) -> Array:
    declared = _declared_values(op, name)
    if isinstance(declared, tuple):
        return np.asarray(np.clip(changed, *declared))
    # A strategy's range is not known, but only a minute one gives values like these.
    return drawn if not isinstance(declared, str) and 0 < largest(drawn) < _MINUTE else changed


def largest_term(wide: Values) -> float:
    """Of a formula that multiplies its operands together."""
    return math.prod(max(1, largest(array)) for array in floats(wide).values())


def largest(values: Array) -> float:
    return float(np.max(abs(values), where=np.isfinite(values), initial=0))
