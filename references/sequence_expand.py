"""Repeating the sequences of a ragged batch, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelvet.references.adjoint import gather_adjoint
from kernelvet.references.arguments import (
    Array,
    Operand,
    Shape,
    checked_offsets,
    checked_shape,
    require_floats,
    require_gradient_shape,
)

Offsets = Sequence[int]


@dataclass(frozen=True, eq=False)
class Expansion:
    """Checked arguments: sequence i is rows `bounds[i]:bounds[i + 1]`, taken `repeats[i]` times."""

    before: Shape
    after: Shape
    bounds: Array
    repeats: Array


def sequence_expand(x: Array, ref_offsets: Offsets, offsets: Offsets | None = None) -> Array:
    """Repeats sequence i of `x` whole, as many times as the i-th length in `ref_offsets`."""
    return _expanded(x, checked_expansion(x.shape, ref_offsets, offsets))


def sequence_expand_grad(
    grad: Array, shape: Sequence[int], ref_offsets: Offsets, offsets: Offsets | None = None
) -> Array:
    """For each row of an input of `shape`, the sum of `grad` over its copies."""
    expansion = checked_expansion_grad(grad, shape, ref_offsets, offsets)
    return gather_adjoint(lambda x: _expanded(x, expansion), grad, expansion.before)


def _expanded(x: Array, expansion: Expansion) -> Array:
    # One entry for each copy of a sequence, in the order of the result.
    starts = np.repeat(expansion.bounds[:-1], expansion.repeats)
    lengths = np.repeat(np.diff(expansion.bounds), expansion.repeats)
    destinations = np.cumsum(lengths) - lengths
    sources: Array = np.arange(lengths.sum()) + np.repeat(starts - destinations, lengths)
    return x.take(sources, axis=0)


def checked_expansion(shape: Shape, ref_offsets: Offsets, offsets: Offsets | None) -> Expansion:
    if not shape:
        raise ValueError("shape () has no rows to repeat")
    rows = shape[0]
    bounds = None if offsets is None else checked_offsets("offsets", offsets, rows)
    if len(ref_offsets) <= 1:
        return Expansion(shape, shape, np.array([0, rows]), np.array([1]))
    repeats = np.diff(checked_offsets("ref_offsets", ref_offsets))
    count = rows if bounds is None else len(bounds) - 1
    if len(repeats) != count:
        raise ValueError(f"ref_offsets has {len(repeats)} sequences, but x has {count}")
    if bounds is None:
        bounds = np.arange(rows + 1)
    lengths = np.diff(bounds)
    if (total := (lengths.astype(np.float64) * repeats).sum()) >= 2**62:
        raise ValueError(f"ref_offsets asks for {total:.3g} rows; the limit is 2**62")
    return Expansion(shape, (int(lengths @ repeats), *shape[1:]), bounds, repeats)


def checked_expansion_grad(
    grad: Operand, shape: Sequence[int], ref_offsets: Offsets, offsets: Offsets | None
) -> Expansion:
    require_floats(grad=grad)
    expansion = checked_expansion(checked_shape("shape", shape), ref_offsets, offsets)
    require_gradient_shape(grad, expansion.after)
    return expansion
