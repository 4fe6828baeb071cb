"""Where a slice lies in the tensor that it is taken from."""

from collections.abc import Sequence

import kernelvet as kv
from kernelvet.references.slice import Bounds, dropped_axes, slice_per_axis


def window(
    shape: Sequence[int],
    strides: Sequence[int],
    axes: Sequence[int],
    starts: Bounds,
    ends: Bounds,
    steps: Bounds | None,
    decrease_axes: Sequence[int],
) -> kv.Layout:
    slices = slice_per_axis(len(shape), axes, starts, ends, steps)
    taken = [range(extent)[part] for extent, part in zip(shape, slices, strict=True)]
    dropped = dropped_axes(tuple(map(len, taken)), decrease_axes)
    kept = [axis for axis in range(len(shape)) if axis not in dropped]
    return kv.Layout(
        tuple(len(taken[axis]) for axis in kept),
        # A step that is never taken may be far too large for a stride.
        tuple(strides[axis] * taken[axis].step if len(taken[axis]) > 1 else 0 for axis in kept),
        sum(stride * indices[0] for stride, indices in zip(strides, taken, strict=True) if indices),
    )
