"""A CuPy kernel that ignores its input's stride."""

from pathlib import Path

import cupy

import kernelvet as kv

KERNEL = cupy.RawKernel(Path(__file__).with_name("negate.cu").read_text(), "negate")


def negate(x):
    KERNEL((len(x),), (1,), (x, out := cupy.empty(len(x), x.dtype)))
    return out


op = kv.from_example(negate, (cupy.ones(8, "float32"),), reference=lambda x: -x)
