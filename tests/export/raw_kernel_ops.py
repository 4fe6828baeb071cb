"""Faulty ops of CuPy's raw kernels. Each is right without -DNEGATE."""

from pathlib import Path

import cupy

import kernelvet as kv

OPTIONS = ("-DNEGATE",)
MODULE = cupy.RawModule(
    code=Path(__file__).with_name("kernels").joinpath("raw.cu").read_text(),
    options=OPTIONS,
    name_expressions=["times<float>"],
)
TIMES = MODULE.get_function("times<float>")
cupy.ndarray((1,), cupy.float32, MODULE.get_global("factor"))[...] = 2


@kv.op(
    reference=lambda x: 2 * x,
    inputs={"x": kv.tensors("n", layouts="contiguous")},
    dims={"n": (1, 9)},
    framework="cupy",
)
def from_a_module(x):
    out = cupy.empty_like(x)
    TIMES((1,), (len(x),), (x, out))
    return out
