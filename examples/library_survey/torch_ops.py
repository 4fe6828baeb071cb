"""PyTorch's own ops, forwards and through autograd, in each float type."""

import meanings
import numpy as np
import torch
from declaring import AXIS, SOME, below, declarer, in_halves, indices, up_to
from hypothesis import strategies as st
from torch.nn import functional

import kernelvet as kv

op = declarer("torch", "autograd")
ANY, ROWS, MATRIX = {"x": "... n"}, {"n": SOME}, {"x": "m n", "axis": AXIS}
FILLED = {"m": SOME, "n": SOME}
SIGNAL, SIGNALS = {"x": "b c n"}, {"b": SOME, "c": SOME, "n": SOME}

softmax = op(lambda x: x.softmax(-1), meanings.softmax, ANY, ROWS)
softmax_of_columns = op(
    lambda x: x.softmax(0), lambda x: meanings.softmax(x.T).T, {"x": "n m"}, ROWS
)
log_softmax = op(lambda x: x.log_softmax(-1), meanings.log_softmax, ANY, ROWS)
logsumexp = op(lambda x: x.logsumexp(-1), meanings.logsumexp, ANY, ROWS)
layer_norm = op(
    lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    meanings.layer_norm,
    {"x": "m n", "weight": "n", "bias": "n"},
    ROWS,
)
group_norm = op(
    lambda x, weight, bias: functional.group_norm(x, 1, weight, bias),
    meanings.layer_norm,
    {"x": "m n", "weight": "n", "bias": "n"},
    {"m": (2, None), "n": SOME},
)
rms_norm = op(
    lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
    meanings.rms_norm,
    {"x": "m n", "weight": "n"},
    ROWS,
)
cross_entropy = op(
    lambda x, target: functional.cross_entropy(x, target, reduction="none"),
    meanings.cross_entropy,
    {"x": "m n", "target": indices("m", "n")},
    ROWS,
)

total = op(lambda x, axis: x.sum(axis), lambda x, axis: x.sum(axis), MATRIX)
mean = op(lambda x, axis: x.mean(axis), lambda x, axis: x.mean(axis), MATRIX, FILLED)
variance = op(
    lambda x, axis: x.var(axis, correction=0), lambda x, axis: x.var(axis), MATRIX, FILLED
)
amax = op(lambda x, axis: x.amax(axis), lambda x, axis: x.max(axis), MATRIX, FILLED)
argmax = op(lambda x, axis: x.argmax(axis), lambda x, axis: x.argmax(axis), MATRIX, FILLED)
norm = op(lambda x: torch.linalg.vector_norm(x, dim=-1), lambda x: np.sqrt((x * x).sum(-1)), ANY)
product = op(lambda x: x.prod(-1), lambda x: x.prod(-1), ANY, {"n": (0, 8)}, values=(-2, 2))
cumsum = op(lambda x, axis: x.cumsum(axis), lambda x, axis: x.cumsum(axis), MATRIX)
cumprod = op(lambda x: x.cumprod(-1), lambda x: x.cumprod(-1), ANY, {"n": (0, 8)}, values=(-2, 2))
cummax = op(lambda x: x.cummax(-1).values, lambda x: np.maximum.accumulate(x, -1), ANY)
logcumsumexp = op(lambda x: x.logcumsumexp(-1), lambda x: np.logaddexp.accumulate(x, -1), ANY)
sort = op(lambda x, axis: x.sort(axis).values, lambda x, axis: np.sort(x, axis), MATRIX)
median = op(
    lambda x: x.median(-1).values, lambda x: np.sort(x)[..., (x.shape[-1] - 1) // 2], ANY, ROWS
)

gelu = op(lambda x: functional.gelu(x, approximate="tanh"), meanings.tanh_gelu, ANY)
silu = op(lambda x: functional.silu(x), lambda x: x * meanings.sigmoid(x), ANY)
softplus = op(lambda x: functional.softplus(x, threshold=40), meanings.softplus, ANY)
mish = op(lambda x: functional.mish(x), lambda x: x * np.tanh(meanings.softplus(x)), ANY)
hardswish = op(lambda x: functional.hardswish(x), lambda x: x * (x + 3).clip(0, 6) / 6, ANY)
elu = op(lambda x: functional.elu(x), lambda x: np.where(x > 0, x, np.expm1(x)), ANY)
log_sigmoid = op(lambda x: functional.logsigmoid(x), lambda x: -meanings.softplus(-x), ANY)
glu = op(
    lambda x: functional.glu(x, 1),
    lambda x: x[:, :1] * meanings.sigmoid(x[:, 1:]),
    {"x": "m 2 n"},
)

matmul = op(lambda a, b: a @ b, meanings.matmul, {"a": "m k", "b": "k n"})
batched_matmul = op(lambda a, b: a @ b, meanings.matmul, {"a": "s m k", "b": "s k n"})
conv1d = op(
    lambda x, weight: functional.conv1d(x, weight),
    meanings.conv1d,
    {"x": "b c n", "weight": "o c 3"},
    {"c": (1, 8), "o": (1, 8), "n": (3, None)},
    compare=kv.close(precision="tf32"),  # cuDNN's documented default
)
rfft = op(
    lambda x: torch.fft.rfft(x), lambda x: np.fft.rfft(x), {"x": "m n"}, FILLED, backward=None
)

avg_pool = op(
    lambda x, size, step: functional.avg_pool1d(x, size, step),
    lambda x, size, step: meanings.windows(x, size, step).mean(-1),
    SIGNAL | {"size": up_to("n", 5), "step": st.integers(1, 3)},
    SIGNALS,
)
max_pool = op(
    lambda x, size, step: functional.max_pool1d(x, size, step),
    lambda x, size, step: meanings.windows(x, size, step).max(-1),
    SIGNAL | {"size": up_to("n", 5), "step": st.integers(1, 3)},
    SIGNALS,
)
adaptive_avg_pool = op(
    lambda x, size: functional.adaptive_avg_pool1d(x, size),
    meanings.adaptive_mean,
    SIGNAL | {"size": st.integers(1, 9)},
    SIGNALS,
)
linear_resize = op(
    lambda x, size: functional.interpolate(x, size, mode="linear"),
    meanings.linear_resize,
    SIGNAL | {"size": st.integers(1, 300)},
    SIGNALS,
)
reflection_pad = op(
    lambda x, before, after: functional.pad(x, (before, after), "reflect"),
    lambda x, before, after: meanings.padded(x, before, after, "reflect"),
    SIGNAL | {"before": below("n", 9), "after": below("n", 9)},
    SIGNALS,
)
replication_pad = op(
    lambda x, before, after: functional.pad(x, (before, after), "replicate"),
    lambda x, before, after: meanings.padded(x, before, after, "edge"),
    SIGNAL | {"before": st.integers(0, 9), "after": st.integers(0, 9)},
    SIGNALS,
)

flip = op(lambda x: x.flip(-1), lambda x: x[..., ::-1], ANY)
roll = op(
    lambda x, by: x.roll(by, -1), lambda x, by: np.roll(x, by, -1), ANY | {"by": st.integers(-9, 9)}
)
concatenate = op(
    lambda a, b: torch.cat([a, b], -1),
    lambda a, b: np.concatenate([a, b], -1),
    {"a": "... m", "b": "... n"},
)
tril = op(
    lambda x, k: x.tril(k), lambda x, k: np.tril(x, k), {"x": "... m n", "k": st.integers(-3, 3)}
)
channel_shuffle = op(
    lambda x: functional.channel_shuffle(x, 2),
    meanings.channel_shuffle,
    {"x": "n c h w"},
    {"c": range(2, 64, 2), "n": SOME, "h": SOME, "w": SOME},
)
index_select = op(
    lambda x, index: x.index_select(0, index),
    lambda x, index: x[index],
    {"x": "n m", "index": indices("k", "n")},
    {"n": SOME, "k": (0, 64)},
)
index_add = op(
    lambda x, index, source: x.index_add(0, index, source),
    meanings.index_add,
    {"x": "n m", "index": indices("k", "n"), "source": "k m"},
    ROWS,
)
add_into = op(
    lambda a, b, out: torch.add(a, b, out=out),
    lambda a, b: a + b,
    {"a": "...", "b": "..."},
    backward=None,
)
cumsum_into = op(
    lambda x, axis, out: torch.cumsum(x, axis, out=out),
    lambda x, axis: x.cumsum(axis),
    MATRIX,
    backward=None,
)
softmax_into = op(
    lambda x, out: torch.softmax(x, -1, out=out), meanings.softmax, ANY, ROWS, backward=None
)
matmul_into = op(
    lambda a, b, out: torch.matmul(a, b, out=out),
    lambda a, b: a @ b,
    {"a": "m k", "b": "k n"},
    backward=None,
)

# Apart, so that a loss of precision there does not end the search in the wide types.
globals().update(
    in_halves({n: v for n, v in globals().items() if isinstance(v, kv.Op) and v.backward})
)
