"""Where a slice lies in the tensor that it is taken from.

The reference leaves this arithmetic to numpy, so a check compares two independent answers.
"""

from collections.abc import Sequence

import kernelvet as kv
from kernelvet.references.slice import Bounds, check_decrease_axes, check_slice


def window(
    shape: Sequence[int],
    strides: Sequence[int],
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None,
    decrease_axes: Sequence[int],
) -> kv.Layout:
    check_slice(len(shape), axes, starts, ends, steps)
    extents, pitches, offset = list(shape), list(strides), 0
    for i, axis in enumerate(axes):
        step = 1 if steps is None else int(steps[i] or 1)
        first, extents[axis] = _first_and_count(shape[axis], starts[i], ends[i], step)
        offset += first * strides[axis] if extents[axis] else 0
        pitches[axis] *= step
    check_decrease_axes(tuple(extents), decrease_axes)
    dropped = {int(axis) % len(shape) for axis in decrease_axes}
    kept = [axis for axis in range(len(shape)) if axis not in dropped]
    return kv.Layout(
        tuple(extents[axis] for axis in kept),
        # A step that is never taken may be far too large for a stride.
        tuple(pitches[axis] if extents[axis] > 1 else 0 for axis in kept),
        offset,
    )


def _first_and_count(extent: int, start: int | None, end: int | None, step: int) -> tuple[int, int]:
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamped(bound: int | None, missing: int) -> int:
        if bound is None:
            return missing
        return min(max(int(bound) + (extent if bound < 0 else 0), low), high)

    first = clamped(start, low if step > 0 else high)
    stop = clamped(end, high if step > 0 else low)
    return first, max(-((first - stop) // step), 0)
