"""PaddlePaddle's own ops, forwards and through autograd."""

import meanings
import numpy as np
import paddle
from declaring import AXIS, SOME, below, declarer
from hypothesis import strategies as st
from paddle.nn import functional

op = declarer("paddle", "autograd")
ROWS, MATRIX = {"x": "m n"}, {"x": "m n", "axis": AXIS}
FILLED = {"m": SOME, "n": SOME}

softmax = op(lambda x: functional.softmax(x), meanings.softmax, ROWS, FILLED)
log_softmax = op(lambda x: functional.log_softmax(x), meanings.log_softmax, ROWS, FILLED)
logsumexp = op(lambda x: paddle.logsumexp(x, -1), meanings.logsumexp, ROWS, FILLED)
layer_norm = op(
    lambda x, weight, bias: functional.layer_norm(x, list(weight.shape), weight, bias),
    meanings.layer_norm,
    {"x": "m n", "weight": "n", "bias": "n"},
    FILLED,
)
total = op(lambda x, axis: x.sum(axis), lambda x, axis: x.sum(axis), MATRIX)
variance = op(
    lambda x, axis: x.var(axis, unbiased=False), lambda x, axis: x.var(axis), MATRIX, FILLED
)
amax = op(lambda x, axis: x.amax(axis), lambda x, axis: x.max(axis), MATRIX, FILLED)
cumsum = op(lambda x, axis: x.cumsum(axis), lambda x, axis: x.cumsum(axis), MATRIX)
sort = op(lambda x, axis: paddle.sort(x, axis), lambda x, axis: np.sort(x, axis), MATRIX)
gelu = op(lambda x: functional.gelu(x, approximate=True), meanings.tanh_gelu, ROWS)
matmul = op(lambda a, b: a @ b, meanings.matmul, {"a": "m k", "b": "k n"})
flip = op(lambda x, axis: x.flip(axis), lambda x, axis: np.flip(x, axis), MATRIX)
roll = op(
    lambda x, by, axis: x.roll(by, axis),
    lambda x, by, axis: np.roll(x, by, axis),
    MATRIX | {"by": st.integers(-9, 9)},
)
reflection_pad = op(
    lambda x, before, after: functional.pad(x, [before, after], "reflect", data_format="NCL"),
    lambda x, before, after: meanings.padded(x, before, after, "reflect"),
    {"x": "m c n", "before": below("n", 9), "after": below("n", 9)},
    FILLED | {"c": SOME},
)
channel_shuffle = op(
    lambda x: functional.channel_shuffle(x, 2),
    meanings.channel_shuffle,
    {"x": "m c h n"},
    FILLED | {"c": range(2, 64, 2), "h": SOME},
)
