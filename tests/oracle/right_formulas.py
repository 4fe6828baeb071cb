"""Right ops in numpy, each worked as a kernel would, with a reference that is worked otherwise."""

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv

OPS = {}
ROWS, ELEMENTS = {"x": "m n"}, {"x": "n"}


def right(name, reference, formula, inputs=ELEMENTS, values="finite", longest=2**16):
    """The formula gets float32 for any narrower type, and its float result is rounded once."""

    def launch(**arguments):
        dtype = arguments["x"].dtype
        working = np.promote_types(dtype, np.float32)
        widened = {n: x.astype(working) if n in shapes else x for n, x in arguments.items()}
        with np.errstate(all="ignore"):
            result = np.asarray(formula(**widened))
            return result.astype(dtype) if result.dtype.kind == "f" else result

    shapes = {name: shape for name, shape in inputs.items() if isinstance(shape, str)}
    tensors = {
        n: kv.tensors(s, kv.FLOAT_DTYPES, "contiguous", values=values) for n, s in shapes.items()
    }
    names = {word for shape in shapes.values() for word in shape.split() if word.isalpha()}
    dims = dict.fromkeys(names, (1, longest))
    declare = kv.op(
        reference=reference, inputs=inputs | tensors, dims=dims, framework="numpy", index_bits=32
    )
    OPS[name] = declare(launch)


def total(x):
    """In order, which is the worst way."""
    return x.cumsum(-1)[..., -1:]


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gelu_argument(x):
    return 0.7978845608028654 * (x + 0.044715 * x * x * x)


def fused(a, b, c):
    return (np.longdouble(1) * a * b + c).astype(a.dtype)


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def fused_log_softmax(x, scale):
    most = x.max(-1, keepdims=True) * scale
    shifted = fused(x, x.dtype.type(scale), -most)
    return x * scale - (most + np.log(total(np.exp(shifted))))


def fused_norm(x):
    mean = total(x) / x.shape[-1]
    scale = 1 / np.sqrt(total((x - mean) ** 2) / x.shape[-1] + 1e-5)
    return fused(x, scale, -mean * scale)


def resized(x, size, dtype=np.float64):
    last = x.shape[-1] - 1
    position = (np.arange(size, dtype=dtype) + 0.5) * dtype(x.shape[-1] / size) - 0.5
    left = position.clip(0, last).astype(int)
    share = position.clip(0, last) - left.astype(dtype)
    return x[..., left] * (1 - share) + x[..., np.minimum(left + 1, last)] * share


def rotated(x, position, dtype=np.float64):
    half = x.shape[-1]
    angle = position.astype(dtype)[:, None] * 10000 ** (-np.arange(half, dtype=dtype) / half)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([x[:, 0] * cos - x[:, 1] * sin, x[:, 0] * sin + x[:, 1] * cos], 1)


def attention(x, k, v):
    return np.exp(log_softmax(x @ k.T / 4)) @ v


def cosine_distance(x, y):
    return 1 - (x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1) + 1e-8)


def divergence(x, y):
    return (np.exp(log_softmax(x)) * (log_softmax(x) - log_softmax(y))).sum(-1)


def focal_loss(x):
    return (1 - 1 / (1 + np.exp(-x))) ** 2 * np.logaddexp(0, -x)


def counts(bins):
    return np.bincount(np.floor(bins).astype(int).clip(0, 19), minlength=20)


def absmax(x):
    return np.maximum(abs(x).max(-1, keepdims=True), 1e-3)


def in_float32(function):
    return lambda x: function(x.astype(np.float32)).astype(x.dtype)


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, 0, x)


right(
    "gelu",
    lambda x: x * sigmoid(2 * gelu_argument(x)),
    lambda x: x / 2 * (1 + np.tanh(gelu_argument(x))),
)
right("sigmoid", sigmoid, lambda x: (1 + np.tanh(x / 2)) / 2)
right(
    "swiglu",
    lambda x, y: x * sigmoid(x) * y,
    lambda x, y: x / (1 + np.exp(-x)) * y,
    {"x": "n", "y": "n"},
)
right("tanh", lambda x: np.tanh(x), lambda x: 1 - 2 / (np.exp(2 * x) + 1))
right("tanh_slope", lambda x: np.cosh(x) ** -2, lambda x: 1 - np.tanh(x) ** 2)
right("expm1", lambda x: np.expm1(x), lambda x: np.exp(x) - 1, values=(-80, 80))
right("log1p", lambda x: np.log1p(x), lambda x: np.log(1 + x), values=(0, 100))
right("versine", lambda x: 2 * np.sin(x / 2) ** 2, lambda x: 1 - np.cos(x))
right("softplus", lambda x: np.logaddexp(0, x), lambda x: np.log(1 + np.exp(x)), values=(-80, 80))
right(
    "shifted_softplus",
    lambda x: np.logaddexp(0, x) - np.log(2),
    lambda x: np.log(0.5 + np.exp(x) / 2),
    values=(-80, 80),
)
right(
    "flushed_exp",
    lambda x, y: np.exp(x) * y,
    lambda x, y: flushed(np.exp(x)) * y,
    {"x": "n", "y": "n"},
    (-100, 80),
)
right(
    "logistic_loss",
    lambda x, y: np.logaddexp(0, x) - x * y,
    lambda x, y: x.clip(0) - x * y + np.log(1 + np.exp(-abs(x))),
    {"x": "n", "y": "n"},
)
right("log_softmax", lambda x: log_softmax(x * 0.3), lambda x: fused_log_softmax(x, 0.3), ROWS)
right(
    "cross_entropy",
    lambda x: -log_softmax(x * 0.3)[:, 0],
    lambda x: -fused_log_softmax(x, 0.3)[:, 0],
    ROWS,
)
right(
    "softmax",
    lambda x: np.exp(log_softmax(x * 0.3)),
    lambda x: np.exp(fused_log_softmax(x, 0.3)),
    ROWS,
)
right(
    "norm",
    lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5),
    fused_norm,
    ROWS,
)
right(
    "scan",
    lambda x: np.pad(x, [(0, 0), (1, 0)]).cumsum(-1)[:, :-1],
    lambda x: x.cumsum(-1) - x,
    ROWS,
)
right("fft", lambda x: np.fft.rfft(x.astype(float)).real, lambda x: np.fft.rfft(x).real, ROWS)
right(
    "resize",
    resized,
    lambda x, size: resized(x, size, x.dtype.type),
    ROWS | {"size": st.integers(1, 300)},
)
right(
    "rotary",
    rotated,
    lambda x, position: rotated(x, position, x.dtype),
    {"x": "m 2 n", "position": kv.tensors("m", "int32", values=(0, 2**15))},
)
right(
    "rotary_from_zero",
    lambda x: rotated(x, np.arange(len(x))),
    lambda x: rotated(x, np.arange(len(x)), x.dtype),
    {"x": "m 2 n"},
)
right("attention", attention, attention, {"x": "m d", "k": "n d", "v": "n d"}, longest=200)
right("cosine_distance", cosine_distance, cosine_distance, {"x": "m n", "y": "m n"})
right("divergence", divergence, divergence, {"x": "m n", "y": "m n"})
right("histogram", lambda x: counts((x + 100) / 200 * 20), lambda x: counts((x + 100) * 0.1))
right(
    "unit_bins",
    lambda x: (x / 100 * 100).astype(int),
    lambda x: (x * 0.01 * 100).astype(int),
    values=(0, 100),
)
right(
    "absmax",
    lambda x: (x / (absmax(x) / 127)).astype(np.int8),
    lambda x: (x * (127 / absmax(x))).astype(np.int8),
    ROWS,
)
right(
    "float32_reference",
    in_float32(lambda x: np.exp(x / 50).cumsum()),
    lambda x: np.exp(x * 0.02).cumsum(),
)
right("float32_reference_tail", in_float32(lambda x: 1 + np.tanh(x)), lambda x: 2 * sigmoid(2 * x))
right(
    "focal_loss",
    focal_loss,
    lambda x: ((1 - np.tanh(x / 2)) / 2) ** 2 * np.logaddexp(0, -x),
    values=(-80, 80),
)
right(
    "float64_reference",
    lambda x: log_softmax(x.astype(float) * 0.3).astype(x.dtype),
    lambda x: fused_log_softmax(x, 0.3),
    ROWS,
)

globals().update({f"{name}_op": op for name, op in OPS.items()})  # a worker needs a top-level name
