"""The view of device memory that a launcher is handed."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelvet.model.place import Place


@dataclass(slots=True)  # not frozen: freezing would cost a microsecond on each library call
class Tensor:
    """A strided view. As a kernel argument it is `ptr`. Make another view with `view`."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements, signed
    dtype: np.dtype[Any]
    ptr: int  # the address of element 0
    place: Place
    owner: object = field(default=None, repr=False, compare=False)  # keeps the memory alive

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def view(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int = 0) -> "Tensor":
        """The same memory seen another way, starting `offset` elements from element 0."""
        ptr = self.ptr + offset * self.dtype.itemsize
        return Tensor(shape, strides, self.dtype, ptr, self.place, self.owner)
