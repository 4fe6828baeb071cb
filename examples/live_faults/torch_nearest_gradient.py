"""On CUDA, PyTorch's nearest-neighbour backward pass is not the adjoint of its forward pass."""

import numpy as np
import torch
from hypothesis import strategies as st

import kernelvet as kv


def resized(x, size):
    scale = np.float32(x.shape[-1]) / np.float32(size)
    source = np.floor(np.arange(size, dtype=np.float32) * scale).astype(int)
    return x[..., np.minimum(source, x.shape[-1] - 1)]


@kv.op(
    reference=resized,
    inputs={"x": kv.tensors("n c w"), "size": st.integers(1, 64)},
    dims={"n": (1, 4), "c": (1, 4), "w": (1, 64)},
    framework="torch",
    backward="autograd",
)
def nearest(x, size):
    return torch.nn.functional.interpolate(x, size, mode="nearest")
