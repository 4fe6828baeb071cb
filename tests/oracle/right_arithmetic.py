"""Right ops whose results differ from their references' in the last places.

Each is declared once for each float type, as `softmax_float16` and so on.
"""

import math
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv

SOURCE = Path(__file__).with_suffix(".cu")
C_TYPES = {
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "float",
    "complex128": "double",
}
LONGEST = 2**18  # one thread may have to walk a whole row

LANES = st.sampled_from([1, 32])
OPS = {}


def in_each_type(reference, dtypes=kv.FLOAT_DTYPES, results=None, **inputs):
    """A string in `inputs` is a tensor's shape."""

    def declare(function):
        for dtype in dtypes:
            shapes = {name: shape for name, shape in inputs.items() if isinstance(shape, str)}
            tensors = {
                name: kv.tensors(shape, dtype, "contiguous") for name, shape in shapes.items()
            }
            OPS[f"{function.__name__}_{dtype}"] = kv.op(
                reference=reference,
                inputs=inputs | tensors,
                index_bits=32,
                dims={
                    name: (1, LONGEST)
                    for shape in shapes.values()
                    for name in shape.split()
                    if name.isalpha()
                },
                out=[kv.tensors(None, each, "contiguous") for each in results or [dtype]],
            )(function)
        return function

    return declare


def launch(name, like, blocks, threads, *arguments):
    kv.Kernel(SOURCE, f"{name}<{C_TYPES[like.dtype.name]}>")((blocks,), (threads,), arguments)


def add_atomically(name, out, threads, operands, sizes):
    sums = kv.zeros(out.size, "float64" if out.dtype == np.float64 else "float32", like=out)
    launch(name, out, out.size, threads, *operands, sums, *sizes)
    launch("narrow", out, out.size, 1, sums, out)


@in_each_type(lambda x, **_: x.sum(1), x="rows cols", lanes=LANES, atomics=st.booleans())
def long_sum(x, lanes, atomics, out):
    if atomics:
        add_atomically("row_sum_by_atomics", out, lanes, [x], [x.shape[1]])
    else:
        launch("row_sum", x, out.size, lanes, x, out, x.shape[1])


def log_softmax_reference(x, **_):
    shifted = x - x.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def softmax_reference(x, **_):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


@in_each_type(softmax_reference, x="rows cols", lanes=LANES, online=st.booleans())
def softmax(x, lanes, online, out):
    launch("softmax", x, x.shape[0], lanes, x, out, x.shape[1], online, False)


@in_each_type(log_softmax_reference, x="rows cols", lanes=LANES, online=st.booleans())
def log_softmax(x, lanes, online, out):
    launch("softmax", x, x.shape[0], lanes, x, out, x.shape[1], online, True)


def layer_norm_reference(x, weight, bias, **_):
    deviation = np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return (x - x.mean(1, keepdims=True)) / deviation * weight + bias


@in_each_type(
    layer_norm_reference,
    x="rows cols",
    weight="cols",
    bias="cols",
    lanes=LANES,
    welford=st.booleans(),
)
def layer_norm(x, weight, bias, lanes, welford, out):
    launch("layer_norm", x, x.shape[0], lanes, x, weight, bias, out, x.shape[1], welford)


def rms_norm_reference(x, weight, **_):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * weight


@in_each_type(rms_norm_reference, x="rows cols", weight="cols", lanes=LANES)
def rms_norm(x, weight, lanes, out):
    launch("rms_norm", x, x.shape[0], lanes, x, weight, out, x.shape[1])


@in_each_type(
    lambda a, b, **_: a.astype(float) @ b.astype(float),
    a="m k",
    b="k n",
    style=st.sampled_from(["in order", "tree", "atomics"]),
)
def matmul(a, b, style, out):
    if style == "atomics":
        add_atomically("matmul_split_by_atomics", out, 4, [a, b], b.shape)
    else:
        launch("matmul", a, out.size, 32 if style == "tree" else 1, a, b, out, *b.shape)


@in_each_type(lambda x, **_: x.cumsum(1), x="rows cols", lanes=LANES)
def cumsum(x, lanes, out):
    launch("cumsum", x, x.shape[0], lanes, x, out, x.shape[1])


ACTIVATIONS = [
    lambda x: x / 2 * np.vectorize(math.erfc)(-x.astype(float) / math.sqrt(2)),
    lambda x: np.logaddexp(0, x),
    lambda x: np.where(x > 0, x, np.expm1(x)),
    np.tanh,
]


@in_each_type(lambda x, which: ACTIVATIONS[which](x), x="n", which=st.integers(0, 3))
def activation(x, which, out):
    launch("activation", x, 1, 32, x, out, x.size, which)


@in_each_type(
    lambda x, weight: (x * weight).argmax(1), results=["int64"], x="rows cols", weight="cols"
)
def argmax(x, weight, out):
    launch("argmax_of_product", x, out.size, 1, x, weight, out, weight.size)


@in_each_type(
    lambda x: (np.rint(x / 0.4).clip(-127, 127), abs(x / 0.4) > 127),
    results=["int8", "bool"],
    x="n",
)
def quantise(x, out):
    launch("quantise", x, 1, 32, x, *out, x.size)


def rotary_reference(x, position):
    pairs = x.shape[1]
    angle = position[:, None] * 10000.0 ** (-np.arange(pairs) / pairs)
    turned = (x[..., 0].astype(float) + 1j * x[..., 1].astype(float)) * np.exp(1j * angle)
    return np.stack([turned.real, turned.imag], -1)


POSITIONS = kv.tensors("rows", "int32", "contiguous", values=(0, 2**15))


@in_each_type(rotary_reference, x="rows cols 2", position=POSITIONS)
def rotary(x, position, out):
    launch("rotary", x, x.shape[0], 32, x, position, out, x.shape[1])


def histogram_reference(x, bins):
    which = np.floor((x.astype(float) + 100) / 200 * bins).astype(int)
    return np.bincount(which.clip(0, bins - 1), minlength=bins)


@in_each_type(histogram_reference, results=["int32"], x="n", bins=st.integers(1, 256))
def histogram(x, bins, out):
    launch("histogram", x, 1, 32, x, out, x.size, bins)


@in_each_type(
    lambda a, b, **_: (a * b).sum(1),
    dtypes=("complex64", "complex128"),
    a="rows cols",
    b="rows cols",
    lanes=LANES,
)
def complex_dot(a, b, lanes, out):
    launch("complex_dot", a, out.size, lanes, a, b, out, a.shape[1])


globals().update(OPS)  # a worker finds an op by its top-level name
