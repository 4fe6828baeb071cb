"""What the surveyed ops mean, in numpy. Each works along the last axis unless it says otherwise."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def logsumexp(x):
    most = x.max(-1, keepdims=True)
    return (most + np.log(np.exp(x - most).sum(-1, keepdims=True)))[..., 0]


def log_softmax(x):
    return x - logsumexp(x)[..., None]


def softmax(x):
    return np.exp(log_softmax(x))


def layer_norm(x, weight, bias):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(
        x.var(-1, keepdims=True) + 1e-5
    ) * weight + bias


def rms_norm(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def softplus(x):
    return np.logaddexp(0, x)


def sigmoid(x):
    return np.exp(-softplus(-x))


def matmul(a, b):
    return a.astype(float) @ b.astype(float)


def padded(x, before, after, mode):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode)


def windows(x, size, step):
    return sliding_window_view(x, size, -1)[..., ::step, :]


def conv1d(x, weight):
    taps = windows(x, weight.shape[-1], 1)
    return np.einsum("ncwk,ock->now", taps.astype(float), weight.astype(float))


def adaptive_mean(x, size):
    width = x.shape[-1]
    spans = [(n * width // size, -(-(n + 1) * width // size)) for n in range(size)]
    return np.stack([x[..., start:stop].mean(-1) for start, stop in spans], -1)


def linear_resize(x, size):
    width = x.shape[-1]
    position = ((np.arange(size) + 0.5) * width / size - 0.5).clip(0, width - 1)
    left = position.astype(int)
    share = position - left
    return x[..., left] * (1 - share) + x[..., np.minimum(left + 1, width - 1)] * share


def channel_shuffle(x):
    """Of an NCHW array, in two groups."""
    n, c, h, w = x.shape
    return x.reshape(n, 2, c // 2, h, w).swapaxes(1, 2).reshape(x.shape)


def index_add(x, index, source):
    """Along the first axis."""
    np.add.at(x, index, source)
    return x


def cross_entropy(x, target):
    return -np.take_along_axis(log_softmax(x), target[:, None], 1)[:, 0]
