"""Right Triton kernels that a hand-written declaration would have to make room for."""

import torch
import triton
import triton.language as tl

import kernelvet as kv


@triton.jit
def sum_kernel(x, out, SIZE: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, SIZE))))


@triton.jit
def square_kernel(x, out):
    offsets = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    tile = tl.load(x + offsets)
    tl.store(out + offsets, tl.dot(tile, tile))


def total(x):
    sum_kernel[(1,)](x.contiguous(), out := x.new_empty(()), len(x))
    return out


def square(x):
    square_kernel[(1,)](x.contiguous(), out := x.new_empty(16, 16))
    return out


unmasked = kv.from_example(total, (torch.randn(4),), reference=torch.sum, dims={"a": (3, 4)})
dot = kv.from_example(square, (torch.randn(16, 16),), reference=lambda x: x @ x, dims={"a": 16})
