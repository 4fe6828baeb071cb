"""strided_copy against the bytes of each element."""

import itertools

import numpy as np
from hypothesis import given

from kernelvet import references
from kernelvet.strategies import shapes, strided_arrays


def check(x):
    result = references.strided_copy(x)
    assert (result.shape, result.dtype) == (x.shape, x.dtype)
    assert not np.shares_memory(result, x)
    assert result.tobytes() == b"".join(x[*at, ...].tobytes() for at in np.ndindex(*x.shape))


def test_strided_copy_exhaustive():
    memory = np.arange(64, dtype="int8")
    for rows, columns, *strides in itertools.product(*[range(3)] * 2, *[range(-3, 4)] * 2):
        check(np.ndarray((rows, columns), "int8", memory, 32, strides))


@given(strided_arrays(shapes(max_rank=3, max_extent=6), values="any"))
def test_strided_copy_hypothesis(x):
    check(x)
