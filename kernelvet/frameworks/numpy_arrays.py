"""numpy."""

import numpy as np

from kernelvet.frameworks.base import Framework, element_strides
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.place import CPU
from kernelvet.model.tensor import Tensor


class NumpyArrays(Framework):
    def describe(self, array: Array) -> Tensor:
        if not array.dtype.isnative or array.dtype.hasobject:
            raise ValueError(f"kernels cannot read arrays of dtype {array.dtype.str}")
        address = array.ctypes.data
        strides = element_strides(array.strides, address, array.itemsize)
        return Tensor(array.shape, strides, array.dtype, address, CPU, array)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        return np.empty(shape, dtype)

    def upload(self, values: Array, like: Array) -> Array:
        return np.array(values, order="C")


ADAPTER = NumpyArrays()
