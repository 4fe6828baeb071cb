"""PaddlePaddle."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import paddle

from kernelvet.frameworks.base import Framework, host_bytes
from kernelvet.model.dtypes import Array, DType, as_dtype, dtype_name, is_from_ml_dtypes
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place


class PaddleArrays(Framework):
    may_reverse = False

    def runs_on(self, place: Place) -> bool:
        return place.kind != "cuda" or bool(paddle.device.is_compiled_with_cuda())

    def over(self, place: Place, address: int, nbytes: int) -> Any:
        if place.kind != "cuda":
            return host_bytes(address, nbytes)
        from kernelvet.frameworks.cupy_arrays import ADAPTER

        return ADAPTER.over(place, address, nbytes)

    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        if is_from_ml_dtypes(dtype):
            bits = paddle.from_dlpack(memory.view(f"i{dtype.itemsize}"))
            elements = bits.view(getattr(paddle, dtype_name(dtype)))
        else:
            elements = paddle.from_dlpack(memory.view(dtype))
        offset = layout.offset * dtype.itemsize
        return paddle.as_strided(elements, layout.shape, layout.strides, offset)

    def to_numpy(self, array: Any) -> Array:
        if not isinstance(array, paddle.Tensor):
            return np.asarray(array)
        values: Array = array.detach().numpy()
        return values.view(as_dtype(str(array.dtype).removeprefix("paddle.")))

    def locate(self, array: Any) -> tuple[int, int, int]:
        address = array.data_ptr()
        return address, address - array.offset, array._holder_size()

    def running(self, place: Place, stream: int, poison: int) -> AbstractContextManager[object]:
        if stream:  # Paddle keeps its own stream, so the inputs must be there before it starts
            paddle.device.synchronize()
        return nullcontext()

    def watch(self, array: Any) -> None:
        array.stop_gradient = False

    def gradients(
        self, results: Sequence[Any], incoming: Sequence[Any], leaves: Sequence[Any]
    ) -> tuple[Any, ...]:
        pairs = [(r, g) for r, g in zip(results, incoming, strict=True) if not r.stop_gradient]
        outputs, weights = [r for r, _ in pairs], [g.astype(r.dtype) for r, g in pairs]
        found = [None] * len(leaves)
        if pairs:
            found = paddle.grad(outputs, list(leaves), weights, allow_unused=True)
        return tuple(
            paddle.zeros_like(leaf) if each is None else each
            for each, leaf in zip(found, leaves, strict=True)
        )


ADAPTER = PaddleArrays()
