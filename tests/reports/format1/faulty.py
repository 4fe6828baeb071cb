"""The op that the stored reproducers beside this file name. Each fails only with its own values."""

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv


@kv.op(
    reference=lambda x, options: x,
    inputs={
        "x": kv.tensors("rows cols", ("bfloat16", "complex64"), values="any"),
        "options": st.just({"slices": (slice(1, None), ...), "scale": [-np.inf, np.int8(3)]}),
    },
    compare="bits",
    framework="numpy",
    may_overlap="x",
)
def drops_the_last_element(x, options, out):
    assert options["slices"] == (slice(1, None), ...)
    out[...] = x
    out.flat[-1:] = 0
