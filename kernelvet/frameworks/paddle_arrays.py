"""PaddlePaddle."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import paddle

from kernelvet.frameworks.base import Checkable, host_bytes
from kernelvet.model.dtypes import Array, DType, as_dtype, dtype_name
from kernelvet.model.errors import CannotCheck
from kernelvet.model.layout import Layout
from kernelvet.model.place import Place


class PaddleArrays(Checkable):
    may_reverse = False

    def runs_on(self, place: Place) -> bool:
        return place.kind != "cuda" or bool(paddle.device.is_compiled_with_cuda())

    def over(self, place: Place, address: int, nbytes: int) -> Any:
        if place.kind != "cuda":
            return host_bytes(address, nbytes)
        from kernelvet.frameworks.cupy_arrays import ADAPTER

        return ADAPTER.over(place, address, nbytes)

    def view(self, memory: Any, dtype: DType, layout: Layout) -> Any:
        is_bfloat16 = dtype_name(dtype) == "bfloat16"  # which numpy cannot export
        elements = paddle.from_dlpack(memory.view(np.int16 if is_bfloat16 else dtype))
        if is_bfloat16:
            elements = elements.view(paddle.bfloat16)
        if not layout.size:
            return elements[:0].reshape(layout.shape)
        if not layout.shape:
            return elements[layout.offset]
        offset = layout.offset * dtype.itemsize
        return paddle.as_strided(elements, layout.shape, layout.strides, offset)

    def to_numpy(self, array: Any) -> Array:
        if not isinstance(array, paddle.Tensor):
            return np.asarray(array)
        values: Array = array.detach().contiguous().numpy()
        return values.view(as_dtype("bfloat16")) if array.dtype == paddle.bfloat16 else values

    def locate(self, array: Any) -> tuple[int, int, int]:
        raise CannotCheck("a kv.Kernel cannot take Paddle tensors in a check")

    def gradients(
        self,
        function: Callable[..., Any],
        arguments: Mapping[str, Any],
        wrt: Sequence[str],
        incoming: Sequence[Any],
    ) -> tuple[Any, ...]:
        leaves = [arguments[name] for name in wrt]
        for leaf in leaves:
            leaf.stop_gradient = False
        result = function(**arguments)
        results = list(result) if isinstance(result, tuple | list) else [result]
        found = paddle.grad(results, leaves, list(incoming), allow_unused=True)
        pairs = zip(found, leaves, strict=True)
        return tuple(paddle.zeros_like(leaf) if each is None else each for each, leaf in pairs)


ADAPTER = PaddleArrays()
