"""Ops that are wrong only under some choice of Triton's autotuner."""

import triton
import triton.language as tl

import kernelvet as kv

increments = kv.op(
    reference=lambda x: x + 1,
    inputs={"x": kv.tensors((16,), layouts="contiguous", align=16)},
    in_place="x",
    framework="torch",
)


@triton.jit
def add(x, BY: tl.constexpr):
    i = tl.arange(0, 16)
    tl.store(x + i, tl.load(x + i) + BY)


by_one_or_two = triton.autotune(
    [triton.Config({"BY": by}) for by in (1, 2)], key=[], restore_value=["x"]
)(add)
by_one = triton.autotune([triton.Config({"BY": 1}, num_warps=n) for n in (1, 2)], key=[])(add)


@increments
def with_a_wrong_config(x):
    by_one_or_two[(1,)](x)


@increments
def without_restore_value(x):
    by_one[(1,)](x)


@triton.jit
def add_to_some(x, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


blocks = {}


@kv.op(
    reference=lambda x: x + 1,
    inputs={"x": kv.tensors("n", layouts="contiguous", align=16)},
    dims={"n": (2, 4)},
    in_place="x",
    framework="torch",
)
def keeping_the_first_block(x):
    block = blocks.setdefault(x.dtype, triton.next_power_of_2(len(x)))
    add_to_some[(1,)](x, len(x), block)
