"""A Triton kernel and its PyTorch wrapper, which know nothing of kernelvet."""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def softmax_kernel(x, out, cols, x_row_stride, out_row_stride, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    col = tl.arange(0, BLOCK)
    values = tl.load(x + row * x_row_stride + col, mask=col < cols, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, axis=0))
    tl.store(out + row * out_row_stride + col, powers / tl.sum(powers, axis=0), mask=col < cols)


def softmax(x):
    assert x.device == DEVICE
    rows, cols = x.shape
    out = torch.empty((rows, cols), dtype=x.dtype, device=DEVICE)
    block = triton.next_power_of_2(cols)
    softmax_kernel[(rows,)](x, out, cols, x.stride(0), out.stride(0), BLOCK=block)
    return out
