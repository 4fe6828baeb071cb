"""Triton kernels at the limits of the toolchain and of the card."""

import torch
import triton
import triton.language as tl

import kernelvet as kv

copies = kv.op(
    reference=lambda x: x,
    inputs={"x": kv.tensors((32,), layouts="contiguous", align=16)},
    index_bits=32,
    framework="torch",
)


@triton.jit
def copy_kernel(x, out, ASM: tl.constexpr):
    i = tl.arange(0, 32)
    value = tl.inline_asm_elementwise(ASM, "=r,r", [tl.load(x + i)], tl.float32, True, 1)
    tl.store(out + i, value)


def copy(x, instruction="mov.b32 $0, $1;"):
    out = torch.empty_like(x)
    return out, copy_kernel[(1,)](x, out, instruction)


@copies
def knows_its_limits(x):
    out, compiled = copy(x)
    assert 0 < compiled.n_regs < 32
    properties = triton.runtime.driver.active.utils.get_device_properties(0)
    assert properties["max_shared_mem"] == 163 << 10
    return out


@copies
def refused_by_ptxas(x):
    return copy(x, "tcgen05.fence::before_thread_sync; mov.b32 $0, $1;")[0]


@triton.jit
def squaring_kernel(x, out):
    i, j = tl.arange(0, 256)[:, None], tl.arange(0, 256)[None, :]
    square = tl.load(x + (i + j) % 32)
    tl.store(out + i, tl.sum(tl.dot(square, square), 1)[:, None], i < 32)


@copies
def with_too_much_shared_memory(x):
    out = torch.empty_like(x)
    squaring_kernel[(1,)](x, out, num_warps=32)
    return out
