"""PyTorch."""

from typing import Any

import numpy as np
import torch

from kernelvet.frameworks.base import Framework, gpu_place
from kernelvet.model.dtypes import ALL_DTYPES, Array, DType, as_dtype
from kernelvet.model.place import CPU
from kernelvet.model.tensor import Tensor

_FROM_TORCH = {getattr(torch, name): as_dtype(name) for name in ALL_DTYPES}
_TO_TORCH = {ours: theirs for theirs, ours in _FROM_TORCH.items()}


class TorchArrays(Framework):
    def describe(self, array: Any) -> Tensor:
        if array.dtype not in _FROM_TORCH or not (array.is_cuda or array.is_cpu):
            raise ValueError(f"kernels cannot take a {array.dtype} tensor on {array.device}")
        if array.is_conj() or array.is_neg():
            raise ValueError("a lazily conjugated or negated tensor does not hold its own values")
        place = gpu_place(array.get_device()) if array.is_cuda else CPU
        dtype = _FROM_TORCH[array.dtype]
        return Tensor(tuple(array.shape), array.stride(), dtype, array.data_ptr(), place, array)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Any) -> Any:
        return torch.empty(shape, dtype=_TO_TORCH[dtype], device=like.device)

    def upload(self, values: Array, like: Any) -> Any:
        array = self.empty(values.shape, values.dtype, like)
        content = torch.from_numpy(np.array(values, order="C").reshape(-1).view(np.uint8))
        array.view(-1).view(torch.uint8).copy_(content)
        return array

    def current_stream(self, device: int) -> int:
        stream: int = torch.cuda.current_stream(device).cuda_stream
        return stream


ADAPTER = TorchArrays()
