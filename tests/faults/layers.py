"""Faults of ops that have attributes, or several operands."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
THREADS = 128


def biased(x, bias, relu):
    total = x + bias[:, None, None]
    return np.maximum(total, 0) if relu else total


def spread_out(grad, step):
    return np.pad(grad[:, None], [(0, 0), (0, step - 1)]).ravel()


adds_bias = kv.op(
    reference=biased,
    inputs={
        "x": kv.tensors("n c h w"),
        "bias": kv.tensors("c", layouts="contiguous"),
        "relu": st.booleans(),
    },
)
masks_gradient = kv.op(
    reference=lambda x, grad: np.where(x > 0, grad, np.float32(0)),
    inputs={"x": kv.tensors("n c h w"), "grad": kv.tensors("n c h w")},
    compare="bits",
)
spreads = kv.op(
    reference=spread_out,
    inputs={"grad": kv.tensors("n", layouts="contiguous"), "step": st.integers(1, 4)},
    out="contiguous",
    compare="bits",
)


def launch(name, count, *arguments, options=()):
    if count:
        packed = [np.int64(a).tobytes() if isinstance(a, tuple) else a for a in arguments]
        kv.Kernel(SOURCE, name, options)((-(-count // THREADS),), (THREADS,), packed)


def is_channels_last(x):
    _, c, h, w = x.shape
    return c > 1 and h * w > 1 and x.strides == (h * w * c, 1, w * c, c)


def launch_bias(x, bias, relu, out, *options):
    tensors = (x, bias, out, x.size)
    if is_channels_last(x) and is_channels_last(out):
        launch("add_bias_channels_last", x.size, *tensors, bias.size, relu, options=options)
    else:
        launch("add_bias", x.size, *tensors, x.shape, x.strides, out.strides, relu)


@adds_bias
def add_bias(x, bias, relu, out):
    launch_bias(x, bias, relu, out)


@planted(row="channels last", twin=add_bias, smallest=4, kinds="wrong-value")
@adds_bias
def add_bias_without_relu_for_channels_last(x, bias, relu, out):
    launch_bias(x, bias, relu, out, "-DNO_RELU")


def launch_mask(x, grad, out, grad_strides):
    strides = (x.strides, grad_strides, out.strides)
    launch("relu_gradient", x.size, x, grad, out, x.size, x.shape, *strides)


@masks_gradient
def relu_gradient(x, grad, out):
    launch_mask(x, grad, out, grad.strides)


@planted(
    row="shared strides", twin=relu_gradient, smallest=2, kinds="out-of-bounds-read wrong-value"
)
@masks_gradient
def relu_gradient_with_shared_strides(x, grad, out):
    launch_mask(x, grad, out, x.strides)


@spreads
def spread(grad, step, out):
    launch("spread", grad.size, grad, out, grad.size, step)


@planted(row="unwritten output", twin=spread, smallest=2, kinds="unwritten-output")
@spreads
def spread_without_zeros(grad, step, out):
    launch("spread", grad.size, grad, out, grad.size, step, options=("-DNO_ZEROS",))
