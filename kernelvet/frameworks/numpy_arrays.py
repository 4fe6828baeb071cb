"""numpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kernelvet.frameworks.base import (
    AllocateUnbacked,
    ArrayLibrary,
    Framework,
    element_strides,
    host_bytes,
)
from kernelvet.model.case import MOST_BACKED_ELEMENTS
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.layout import Layout
from kernelvet.model.place import CPU, Place
from kernelvet.model.tensor import Tensor


class NumpyArrays(ArrayLibrary, Framework):
    def describe(self, array: Array) -> Tensor:
        if not array.dtype.isnative or array.dtype.hasobject:
            raise ValueError(f"kernels cannot read arrays of dtype {array.dtype.str}")
        address = array.ctypes.data
        strides = element_strides(array.strides, address, array.itemsize)
        return Tensor(array.shape, strides, array.dtype, address, CPU, array)

    def is_read_only(self, owner: Array) -> bool:
        return not owner.flags.writeable

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        return np.empty(shape, dtype)

    def clear(self, array: Array) -> None:
        array.fill(0)

    def upload(self, values: Array, like: Array) -> Array:
        return np.array(values, order="C")

    def runs_on(self, place: Place) -> bool:
        return place.kind != "cuda"

    def over(self, place: Place, address: int, nbytes: int) -> Array:
        return host_bytes(address, nbytes)

    def view(self, memory: Array, dtype: DType, layout: Layout) -> Array:
        strides = [stride * dtype.itemsize for stride in layout.strides]
        return np.ndarray(layout.shape, dtype, memory, layout.offset * dtype.itemsize, strides)

    def to_numpy(self, array: Any) -> Array:
        return np.array(array, order="C")

    def locate(self, array: Array) -> tuple[int, int, int]:
        low, high = byte_bounds(array.base if isinstance(array.base, np.ndarray) else array)
        return array.ctypes.data, low, high - low

    @contextmanager
    def running_in_part(self, allocate: AllocateUnbacked) -> Iterator[None]:
        usual = {name: getattr(np, name) for name in ("empty", "zeros", "empty_like", "zeros_like")}

        def new(shape: Any, dtype: Any = float, order: Any = "C", **more: Any) -> Any:
            if (count := int(np.prod(shape))) <= MOST_BACKED_ELEMENTS:
                return usual["zeros"](shape, dtype, order, **more)
            return np.ndarray(shape, dtype, allocate(count, np.dtype(dtype).itemsize), order=order)

        def like(array: Any, dtype: Any = None, *, shape: Any = None, **_: Any) -> Any:
            return new(np.shape(array) if shape is None else shape, dtype or array.dtype)

        vars(np).update(empty=new, zeros=new, empty_like=like, zeros_like=like)
        try:
            yield
        finally:
            vars(np).update(usual)


ADAPTER = NumpyArrays()
