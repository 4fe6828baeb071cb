"""CuPy."""

from typing import Any

import cupy
from cupy.cuda import get_current_stream, runtime

from kernelvet.frameworks.base import Framework, element_strides, gpu_place
from kernelvet.model.dtypes import Array, DType
from kernelvet.model.tensor import Tensor


class CupyArrays(Framework):
    def describe(self, array: Any) -> Tensor:
        data, dtype = array.data, array.dtype
        strides = element_strides(array.strides, data.ptr, dtype.itemsize)
        return Tensor(array.shape, strides, dtype, data.ptr, gpu_place(data.device_id), array)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        if like.data.device_id == runtime.getDevice():
            return cupy.ndarray(shape, dtype)
        with like.device:
            return cupy.ndarray(shape, dtype)

    def upload(self, values: Array, like: Any) -> Any:
        with like.device:
            return cupy.array(values, order="C")

    def current_stream(self, device: int) -> int:
        stream: int = get_current_stream(device).ptr
        return stream


ADAPTER = CupyArrays()
