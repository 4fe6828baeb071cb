"""The view of device memory that a launcher is handed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.launch import Launch
from kernelvet.model.layout import reach
from kernelvet.model.place import Place


class Workspace(Protocol):
    """Runs kernels and finds scratch memory for the tensors of one case or one library call."""

    def launch(self, launch: Launch, arguments: Sequence[object]) -> None: ...

    def scratch(self, shape: tuple[int, ...], dtype: DType, values: Array | None) -> "Tensor":
        """A contiguous tensor, holding `values`, or all zeros for a 0-d zero, or nothing yet."""


@dataclass(slots=True, repr=False)  # freezing would cost a microsecond on each library call
class Tensor:
    """A strided view. As a kernel argument it is `ptr`. Make another view with `view`."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements, signed
    dtype: DType
    ptr: int  # the address of element 0
    place: Place
    owner: object = field(default=None, compare=False)  # keeps the memory alive
    workspace: Workspace | None = field(default=None, compare=False)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<{self.dtype} tensor {self.shape}, strides {self.strides}, on {self.place}>"

    def view(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int = 0) -> "Tensor":
        """The same memory seen another way, starting `offset` elements from element 0."""
        ptr = self.ptr + offset * self.dtype.itemsize
        return Tensor(shape, strides, self.dtype, ptr, self.place, self.owner, self.workspace)

    def addresses(self) -> tuple[int, int]:
        """The half-open range of bytes that the elements span."""
        low, high = reach(self.shape, self.strides)
        return self.ptr + low * self.dtype.itemsize, self.ptr + high * self.dtype.itemsize


def overlap(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors' spans share a byte."""
    (a_low, a_high), (b_low, b_high) = a.addresses(), b.addresses()
    return max(a_low, b_low) < min(a_high, b_high)
