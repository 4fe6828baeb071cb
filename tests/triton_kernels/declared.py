"""The kernels as ops: each right once, and wrong in three ways."""

from functools import partial

import numpy as np

import kernelvet as kv
from tests.triton_kernels import kernels

FAULTS = {"no_mask": kernels.NO_MASK, "no_stride": kernels.NO_STRIDE, "int32": kernels.INT32}


def softmax_reference(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def declare(name, wrapper, **options):
    declaration = kv.op(framework="torch", **options)
    globals()[name] = declaration(wrapper)
    for fault, value in FAULTS.items():
        globals()[f"{name}_{fault}"] = declaration(partial(wrapper, fault=value))


def declare_matmul(name, dtype, compare):
    inputs = {"a": kv.tensors("m k", dtypes=(dtype,)), "b": kv.tensors("k n", dtypes=(dtype,))}
    declare(name, kernels.matmul, reference=lambda a, b: a @ b, inputs=inputs, compare=compare)


declare(
    "add", kernels.add, reference=lambda x, y: x + y, inputs=dict.fromkeys("xy", kv.tensors("n"))
)
declare(
    "softmax",
    kernels.softmax,
    reference=softmax_reference,
    inputs={"x": kv.tensors("rows cols")},
    dims={"rows": (0, 200), "cols": (1, 256)},
)
declare(
    "transpose",
    kernels.transpose,
    reference=lambda x: x.T,
    inputs={"x": kv.tensors("rows cols", values="any")},
    compare="bits",
)
declare_matmul("matmul", "float16", "close")
declare_matmul("matmul_tf32", "float32", kv.close(precision="tf32"))

add_in_place = kv.op(
    reference=lambda x, y: x + y,
    inputs=dict.fromkeys("xy", kv.tensors("n", layouts="contiguous")),
    in_place="x",
    index_bits=32,
    framework="torch",
)(kernels.add_to)
