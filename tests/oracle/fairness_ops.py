import numpy as np
from hypothesis import assume

import kernelvet as kv

IDLE = kv.Kernel("__global__ void idle(float*) {}", "idle")
BROKEN = kv.Kernel("__global__ void broken(float*) { nothing; }", "broken")


def declare(dtype="float32", least=1, **options):
    inputs = {"x": kv.tensors("n", dtype)}
    options = {"framework": "numpy", "dims": {"n": (least, 999)}} | options
    return kv.op(reference=lambda x: x, inputs=inputs, **options)


@declare(in_place="x", out="contiguous")
def dense_in_place(x, out):
    assert out.strides == (4,)
    out[...] = x


@declare(may_overlap="x", out=kv.tensors("n", align=16))
def aligned_overlap(x, out):
    assert out.ctypes.data % 16 == 0
    out[...] = x.copy()


@declare(in_place="x", accumulates=True)
def adds_in_place(x, out):
    out += x


widens = declare("int32", compare="bits")(lambda x: x.astype(np.int64))
returns_bools = declare("int32", compare="bits")(lambda x: x != 0)
narrows_bits = declare(compare="bits")(lambda x: x.astype(np.float16))
narrows_close = declare()(lambda x: x.astype(np.float16))


@declare(least=0, framework=None)
def too_large_unless_empty(x, out):
    IDLE((2**31 - 1 if x.size else 1,), (1024,), (out,))


@declare(framework=None)
def broken_when_dense(x, out):
    (BROKEN if (x.strides, x.size) == ((1,), 1) else IDLE)((1,), (1,), (out,))


@declare(compare=lambda got, expected: np.testing.assert_allclose(got, expected))
def compared_by_assertion(x):
    return x


@declare(compare=lambda got, expected: None)
def compared_without_an_answer(x):
    return 3 * x


@declare(backward=lambda x, grad_out: assume(False))
def declines_each_gradient(x):
    return x


@kv.op(
    reference=lambda x: x,
    inputs={"x": kv.tensors("n", "int64", values="any")},
    compare="bits",
    framework="numpy",
)
def returns_doubles(x):
    return x.astype(np.float64)


@declare()
def allocates_by_a_negative_stride(x):
    np.empty(x.strides[0] % 2**60, np.uint8)
    return x
