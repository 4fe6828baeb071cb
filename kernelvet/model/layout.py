"""Where a view's elements lie in a buffer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelvet.model.dtypes import Array

PROMISES = ("any", "non-negative", "inner-contiguous", "channels-last", "contiguous")


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent or 1
    return tuple(reversed(strides))


def reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The half-open range of offsets that a view spans, from its element 0."""
    low, high = 0, 1
    for extent, stride in zip(shape, strides, strict=True):
        if extent == 0:
            return 0, 0
        if stride < 0:
            low += stride * (extent - 1)
        else:
            high += stride * (extent - 1)
    return low, high


@dataclass(frozen=True)
class Layout:
    """Strides are signed. They and `offset`, the position of element 0, count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def contiguous(cls, shape: Sequence[int]) -> "Layout":
        return cls(tuple(shape), dense_strides(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def start(self) -> int:
        return self.offset + reach(self.shape, self.strides)[0]

    @property
    def stop(self) -> int:
        return self.offset + reach(self.shape, self.strides)[1]

    @property
    def span(self) -> int:
        low, high = reach(self.shape, self.strides)
        return high - low

    def offsets(self) -> Array:
        """Each element's position in the buffer, in this shape."""
        offsets = np.array(self.offset, np.int64)
        for extent, stride in zip(self.shape, self.strides, strict=True):
            offsets = np.add.outer(offsets, np.arange(extent) * stride)
        return offsets

    def is_nested(self) -> bool:
        """Whether each axis steps clear of the finer ones, which proves that no elements meet."""
        covered = 1
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1:
                if stride < covered:
                    return 0 in self.shape
                covered += stride * (extent - 1)
        return True

    def overlaps_itself(self) -> bool:
        return not self.is_nested() and len(np.unique(self.offsets())) < self.size

    def fits_index(self, bits: int) -> bool:
        """Whether the count, the strides and the span all fit a signed integer of this width."""
        return max(self.size, self.span, *map(abs, self.strides)) < 1 << (bits - 1)
