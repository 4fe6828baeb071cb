"""Triton kernels that refuse some calls, round to tf32, or draw random numbers."""

import torch
import triton
import triton.language as tl

import kernelvet as kv


@triton.jit
def sum_kernel(x, out, SIZE: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, SIZE))))


@triton.jit
def zero_kernel(out, SIZE: tl.constexpr):
    zeros = tl.zeros([SIZE], tl.float32)
    tl.store(out + tl.arange(0, SIZE), zeros)


@triton.jit
def square_kernel(x, out):
    offsets = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    tile = tl.load(x + offsets)
    tl.store(out + offsets, tl.dot(tile, tile))


@triton.jit
def mean_kernel(x, out, n):
    i = tl.arange(0, 2)
    tl.store(out, tl.sum(tl.load(x + i, i < n, 0)) / n.to(tl.float32))  # a 1 is a Python int


@triton.jit
def dropout_kernel(x, out, n, seed):
    i = tl.arange(0, 32)
    kept = tl.rand(seed, i) < 0.5
    tl.store(out + i, tl.where(kept, 2 * tl.load(x + i, i < n), 0), i < n)


def mean(x):
    torch.library.wrap_triton(mean_kernel)[(1,)](x.contiguous(), out := x.new_empty(()), len(x))
    return out


class Dropout(torch.autograd.Function):
    """Its backward pass makes the mask again, from the seed plus `slip`."""

    @staticmethod
    def forward(context, x, seed, slip):
        context.seed = seed + slip
        dropout_kernel[(1,)](x.contiguous(), out := x.new_empty(len(x)), len(x), seed)
        return out

    @staticmethod
    def backward(context, grad):
        return Dropout.apply(grad, context.seed, 0), None, None


def dropout(slip):
    example = (torch.randn(20, requires_grad=True), 77)
    return kv.from_example(
        lambda x, seed: Dropout.apply(x, seed, slip), example, dims={"a": (1, 32)}
    )


def total(x):
    sum_kernel[(1,)](x.contiguous(), out := x.new_empty(()), len(x))
    return out


def zeros_like(x):
    zero_kernel[(1,)](out := x.new_empty(len(x)), len(x))
    return out


def square(x):
    square_kernel[(1,)](x.contiguous(), out := x.new_empty(16, 16))
    return out


unmasked = kv.from_example(total, (torch.randn(4),), reference=torch.sum, dims={"a": (3, 4)})
zeros = kv.from_example(
    zeros_like, (torch.randn(4),), reference=lambda x: 0 * x, dims={"a": (3, 4)}
)
dot = kv.from_example(square, (torch.randn(16, 16),), reference=lambda x: x @ x, dims={"a": 16})
mistyped = kv.from_example(mean, (torch.randn(2),), reference=torch.mean, dims={"a": (1, 2)})
with_one_mask, with_two_masks = dropout(slip=0), dropout(slip=1)
