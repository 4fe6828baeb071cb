"""The one check of a reference that only moves elements, and of its gradient."""

import math

import numpy as np
import pytest


def check_gather(forward, gradient, oracle, shape):
    """`oracle(x)` gives the same value as `forward(x)`, or both raise ValueError.

    Each element holds its own position, so the value also says where its gradient must go.
    """
    x = np.arange(math.prod(shape)).reshape(shape)
    try:
        expected = oracle(x)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            forward(x)
        return
    result = forward(x)
    assert isinstance(result, np.ndarray)
    assert not np.shares_memory(result, x)
    assert (result.shape, result.dtype) == (expected.shape, x.dtype)
    assert result.tolist() == expected.tolist()
    grad = np.arange(1.0, expected.size + 1).reshape(expected.shape)
    sums = [0.0] * x.size
    for source, value in zip(expected.flat, grad.flat, strict=True):
        sums[source] += value
    assert gradient(grad).tolist() == np.reshape(sums, shape).tolist()


def elementwise(shape, element):
    """An array of integers, from a function of each index."""
    return np.array([element(index) for index in np.ndindex(*shape)], int).reshape(shape)
