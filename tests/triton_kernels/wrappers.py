"""Ops whose interest lies in the wrapper: autograd, autotuning and what Triton will compile."""

import time

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kernelvet as kv

DEVICE = triton.runtime.driver.active.get_active_torch_device()


def declare(reference, dims=None, shape="n", align=None, **options):
    inputs = {"x": kv.tensors(shape, layouts="contiguous", align=align)}
    return kv.op(
        reference=reference, inputs=inputs, dims=dims, index_bits=32, framework="torch", **options
    )


doubles = declare(lambda x: 2 * x)
squares = declare(lambda x: x * x, dims={"n": (0, 512)}, backward="autograd")


@triton.jit
def product_kernel(x, y, out, n, factor):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + i, factor * tl.load(x + i, i < n) * tl.load(y + i, i < n), i < n)


def product(x, y, factor, missed=0):
    assert x.is_cuda
    assert x.device == DEVICE
    out = torch.empty(x.shape, device=DEVICE)
    product_kernel[(triton.cdiv(len(x), 128),)](x, y.contiguous(), out, len(x) - missed, factor)
    return out


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x, slope, missed):
        context.save_for_backward(x)
        context.slope, context.missed = slope, missed
        return product(x, x, 1.0)

    @staticmethod
    def backward(context, incoming):
        return product(*context.saved_tensors, incoming, context.slope, context.missed), None, None


square = squares(lambda x: Square.apply(x, 2.0, 0))
square_with_half_a_gradient = squares(lambda x: Square.apply(x, 1.0, 0))
square_with_a_short_gradient = squares(lambda x: Square.apply(x, 2.0, 1))


@triton.jit
def twice_kernel(x, out, n, BLOCK: tl.constexpr, STEP: tl.constexpr):
    tl.static_assert(BLOCK != 16)
    i = tl.program_id(0) * STEP + tl.arange(0, BLOCK)  # twice: arange
    tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)


def twice(kernel, x, **meta):
    out = torch.empty_like(x)
    kernel[lambda chosen: (triton.cdiv(len(x), chosen["STEP"]),)](x, out, len(x), **meta)
    return out


def tuned(*pairs):
    configs = [triton.Config({"BLOCK": block, "STEP": step}) for block, step in pairs]
    kernel = triton.autotune(configs, key=[])(twice_kernel)
    return doubles(lambda x: twice(kernel, x))


tuned_past_an_unusable_config = tuned((16, 16), (128, 128))
tuned_with_a_wrong_config = tuned((128, 128), (128, 256))
never_compiles = doubles(lambda x: twice(twice_kernel, x, BLOCK=100, STEP=100))
compiles_for_some_sizes = declare(lambda x: 2 * x, dims={"n": (1, 4)})(
    lambda x: twice(twice_kernel, x, BLOCK=len(x), STEP=len(x))
)


@doubles
def has_a_vast_block_for_long_inputs(x):
    block = 128 if len(x) < 8 else 2**19
    return twice(twice_kernel, x, BLOCK=block, STEP=block)


@triton.jit
def squared_norm_kernel(x, out):
    values = tl.load(x + tl.arange(0, 128))
    tl.store(out, tl.sum(values * values))


@declare(lambda x: (x * x).sum(), shape="128")
def sums_products(x):
    """A fused multiply-add leaves lanes with sums that differ, and Triton 3.9 stores them all."""
    out = x.new_empty(())
    squared_norm_kernel[(1,)](x, out)
    return out


@triton.jit
def persistent_kernel(x, out, n):
    for i in range(n):
        tl.store(out + i, 2 * tl.load(x + i))


@declare(lambda x: 2 * x, dims={"n": (1, 20_000)})
def loops_in_one_block(x):
    out = torch.empty_like(x)
    persistent_kernel[(1,)](x, out, len(x), num_warps=8)
    return out


@declare(lambda x: 2 * x, shape="1")
def compiles_slowly(x):
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.jit_post_compile_hook = lambda **_: time.sleep(1.5)
        return twice(twice_kernel, x, BLOCK=64, STEP=64)


@triton.jit
def unit_kernel(x, out, n, one, half, third):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    factor = (tl.full((), 255, tl.uint8) + one) + 2  # wraps only if `one` is a constant
    tl.store(out + i, factor * tl.load(x + i, i < n), i < n)


@doubles
def right_only_when_specialised(x):
    out = torch.empty_like(x)
    unit_kernel[(triton.cdiv(len(x), 128),)](x, out, len(x), 1, len(x) // 2, len(x) // 3)
    return out


@triton.jit
def indirect_kernel(table_and_factor, target):
    table, factor = table_and_factor
    source = tl.load(table).to(tl.pointer_type(tl.float32))
    target.store([0], factor * tl.load(source + tl.arange(0, 16)))


@declare(lambda x: 2 * x, shape="16", align=16)
def takes_a_table_a_tuple_and_a_descriptor(x):
    out = torch.empty_like(x)
    table = torch.tensor([x.data_ptr()]).cuda()
    indirect_kernel[(1,)]((table, 2.0), TensorDescriptor.from_tensor(out, [16]))
    return out
