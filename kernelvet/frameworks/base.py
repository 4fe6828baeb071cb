"""What kernelvet needs of an array library."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from kernelvet.model.dtypes import Array, DType
from kernelvet.model.place import Place
from kernelvet.model.tensor import Tensor


class Framework(ABC):
    @abstractmethod
    def describe(self, array: Any) -> Tensor:
        """The array's own memory, on `cpu` or on a GPU."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any: ...

    @abstractmethod
    def upload(self, values: Array, like: Any) -> Any:
        """A contiguous copy of `values`, ready in the order of the current stream."""

    def current_stream(self, device: int) -> int:
        return 0

    def hand_back(self, array: Any, like: Any) -> Any:
        """A finished result, as the caller should get it."""
        return array


@functools.cache
def gpu_place(index: int) -> Place:
    return Place("cuda", "cuda", index)


def element_strides(byte_strides: Sequence[int], address: int, itemsize: int) -> tuple[int, ...]:
    strides = tuple([stride // itemsize for stride in byte_strides])
    # Flooring only ever loses, so the sums differ if any stride does not divide.
    if address % itemsize or sum(strides) * itemsize != sum(byte_strides):
        raise ValueError(
            f"an array at {address:#x} with byte strides {tuple(byte_strides)} is not aligned to "
            f"its {itemsize}-byte elements: pass a copy"
        )
    return strides
