"""Three faults in Paddle's `shuffle_channel` on the CPU. Each op's declaration reaches one."""

from hypothesis import strategies as st
from paddle import _C_ops

import kernelvet as kv


def shuffled(x, group):
    n, c, h, w = x.shape
    if c % group:
        raise ValueError(f"{group} groups do not divide {c} channels")
    return x.reshape(n, group, c // group, h, w).swapaxes(1, 2).reshape(x.shape)


def divisors(dims):
    return st.sampled_from([group for group in range(1, 9) if dims["c"] % group == 0])


def shuffles(dtype, groups, **options):
    return kv.op(
        reference=shuffled,
        inputs={"x": kv.tensors("n c h w", dtype), "group": groups},
        dims=dict.fromkeys("nchw", (1, None)),
        framework="paddle",
        **options,
    )


@shuffles("float32", divisors, backward="autograd")
def with_its_gradient(x, group):
    return _C_ops.shuffle_channel(x, group)


@shuffles("float64", divisors)
def in_float64(x, group):
    return _C_ops.shuffle_channel(x, group)


@shuffles("float32", st.integers(1, 8), raises=ValueError)
def with_any_group(x, group):
    return _C_ops.shuffle_channel(x, group)
