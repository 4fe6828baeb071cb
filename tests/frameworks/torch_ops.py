"""Ops on PyTorch's own tensors, right and wrong."""

from pathlib import Path

import numpy as np
import torch

import kernelvet as kv

TWICE = kv.Kernel(Path(__file__).with_name("doubling.cu"), "twice")


def declare(reference, dtypes="float32", **options):
    inputs = {"x": kv.tensors("n", dtypes)}
    options |= {"dims": {"n": (1, 300)}, "framework": "torch", "index_bits": 32}
    return kv.op(reference=reference, inputs=inputs, **options)


doubles = declare(lambda x: 2 * x)
squares = declare(lambda x: x * x, backward="autograd")


@declare(lambda x: x, kv.ALL_DTYPES, compare="bits")
def clone(x):
    return x.clone()


@doubles
def double_all_but_the_last(x):
    out = torch.empty_like(x)
    out[:-1] = 2 * x[:-1]
    return out


@doubles
def double_in_a_kernel(x):
    out = x.new_empty(x.shape)
    TWICE((len(x) + 31) // 32, 32, (x, out, len(x), x.stride(0)))
    return out


@doubles
def double_in_a_kernel_as_if_dense(x):
    out = x.new_empty(x.shape)
    TWICE((len(x) + 31) // 32, 32, (x, out, len(x), 1))
    return out


@doubles
def double(x):
    return x + x


@doubles
def double_on_the_default_stream(x):
    with torch.cuda.stream(torch.cuda.default_stream()):
        return x + x


@declare(lambda x: x[::-1], in_place="x")
def reverse(x):
    x.copy_(x.flip(0))


@declare(lambda x: x[::-1], in_place="x")
def reverse_by_halves(x):
    half = len(x) // 2
    x[:half] = x.flip(0)[:half]
    x[half:] = x.flip(0)[half:]


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x, follows_strides):
        context.save_for_backward(x)
        context.follows_strides = follows_strides
        return x * x

    @staticmethod
    def backward(context, incoming):
        (x,) = context.saved_tensors
        if not context.follows_strides and incoming.stride(0) > 1:
            incoming = incoming.as_strided(incoming.shape, (1,))
        return 2 * x * incoming, None


@squares
def square(x):
    return Square.apply(x, True)


@squares
def square_taking_the_gradient_as_dense(x):
    return Square.apply(x, False)


@declare(lambda x: (np.sort(x), np.sort(x).size), kv.FLOAT_DTYPES, backward="autograd")
def sort_and_count(x):
    return x.sort().values, torch.tensor(len(x))
