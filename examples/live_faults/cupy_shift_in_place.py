"""CuPy's `ndimage.shift` takes its input as `output`, and then reads what it has just written."""

import numpy as np
from cupyx.scipy import ndimage
from hypothesis import strategies as st

import kernelvet as kv


def shifted(a, by):
    positions = np.arange(a.size)
    return np.interp(positions - by, positions, a, left=0, right=0)


@kv.op(
    reference=shifted,
    inputs={
        "a": kv.tensors("n", "float64", "contiguous"),
        "by": st.sampled_from([1, -1, 0.5, 2.5]),
    },
    dims={"n": (1, None)},
    framework="cupy",
    in_place="a",
)
def shift_in_place(a, by):
    ndimage.shift(a, by, order=1, output=a)
