"""PyTorch refuses a copy between views that overlap, but notices only if both are dense."""

import numpy as np
from hypothesis import assume

import kernelvet as kv


@kv.op(
    reference=lambda x: np.concatenate([x[:, :1], x[:, :-1]], axis=1),
    inputs={"x": kv.tensors("batch steps width", layouts="contiguous")},
    compare="bits",
    framework="torch",
    in_place="x",
)
def shift_along(x):
    try:
        x[:, 1:] = x[:, :-1]
    except RuntimeError as error:
        assume("single memory location" not in str(error))  # a refusal is right
        raise
