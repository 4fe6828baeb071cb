"""Ops on CuPy's own arrays, right and wrong."""

from pathlib import Path

import cupy
import numpy as np

import kernelvet as kv

TWICE = cupy.RawKernel(Path(__file__).with_name("doubling.cu").read_text(), "twice")


def declare(reference, dtypes="float32", **options):
    inputs = {"x": kv.tensors("n", dtypes)}
    options |= {"dims": {"n": (1, 300)}, "framework": "cupy", "index_bits": 32}
    return kv.op(reference=reference, inputs=inputs, **options)


doubles = declare(lambda x: 2 * x)
copies_over_itself = declare(lambda x: x, may_overlap="x", compare="bits")


def launch(x, size):
    out = cupy.empty(len(x), x.dtype)
    stride = np.int64(x.strides[0] // x.itemsize)
    TWICE(((len(x) + 31) // 32,), (32,), (x, out, np.int32(size), stride))
    return out


@declare(lambda x: x, kv.ALL_DTYPES, compare="bits")
def copy(x):
    return x.copy()


@doubles
def double(x):
    return launch(x, len(x))


@doubles
def double_all_but_the_last(x):
    return launch(x, len(x) - 1)


@doubles
def double_on_the_default_stream(x):
    with cupy.cuda.Stream.null:
        return launch(x, len(x))


@copies_over_itself
def move(x, out):
    out[:] = x.copy()


@copies_over_itself
def move_by_halves(x, out):
    half = len(x) // 2
    out[:half] = x[:half].copy()
    out[half:] = x[half:].copy()


@declare(lambda x: x * x, backward=lambda x, grad_out: 2 * x * grad_out)
def square(x):
    return x * x


@declare(lambda x: x * x, backward=lambda x, grad_out: x * grad_out)
def square_with_half_a_gradient(x):
    return x * x
