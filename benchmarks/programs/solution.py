"""A Triton solution in KernelBench's form. As a script, it takes a count of launches."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def twice_kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)


class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * x


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        twice_kernel[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), 1024)
        return out


def get_inputs():
    return [torch.randn(16, 100)]


def get_init_inputs():
    return []


if __name__ == "__main__":
    model, x = ModelNew(), get_inputs()[0].cuda()
    for _ in range(int(sys.argv[1])):
        model(x)
