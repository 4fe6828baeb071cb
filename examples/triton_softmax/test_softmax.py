"""One Triton wrapper under two promises: `pytest` or `kernelvet check test_softmax.py`."""

import numpy as np
from softmax import softmax

import kernelvet as kv


def reference(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def declare(layouts):
    return kv.op(
        reference=reference,
        inputs={"x": kv.tensors("rows cols", layouts=layouts)},
        dims={"rows": (0, 2**31 - 1), "cols": (1, 4096)},
        framework="torch",
    )(softmax)


softmax_of_dense_rows = declare("inner-contiguous")
# Fails at the kernel's `tl.load`, which ignores x.stride(1).
softmax_of_any_layout = declare("any")
