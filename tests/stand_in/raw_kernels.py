"""CuPy wrappers of right kernels."""

import cupy
import numpy as np

import kernelvet as kv

SOURCE = """
#include <cupy/complex.cuh>

__constant__ float factor;

template <class T>
__global__ void scale(const T* x, T* out, int n, T by) {
  if (threadIdx.x < n) out[threadIdx.x] = by * factor * x[threadIdx.x];
}
"""
MODULE = cupy.RawModule(code=SOURCE, name_expressions=["scale<float>"])
SCALE = MODULE.get_function("scale<float>")
cupy.ndarray((1,), cupy.float32, MODULE.get_global("factor"))[...] = 0.5

doubles = kv.op(
    reference=lambda x: 2 * x,
    inputs={"x": kv.tensors("n", values=(1, 9))},
    dims={"n": (0, 64)},
    framework="cupy",
    index_bits=32,
)


def twice(x, out=None, by=np.float32(4), **options):  # noqa: B008
    out = cupy.empty(x.shape, x.dtype) if out is None else out
    SCALE(((len(x) + 63) // 64,), (64,), (cupy.ascontiguousarray(x), out, len(x), by), **options)
    return out


@doubles
def right(x):
    assert isinstance(x, cupy.ndarray)
    with x.device, cupy.cuda.Stream(non_blocking=True) as stream:
        out = twice(cupy.asarray(x.get()) + cupy.zeros_like(x))
        stream.synchronize()
    return out


@doubles
def passes_elements_and_pointers(x):
    out = cupy.zeros(len(x), cupy.float32)
    for i in range(len(x)):
        SCALE((1,), (1,), (x[i], out[i:].data.ptr, 1, cupy.float32(4)))
    return out


passes_a_double = doubles(lambda x: twice(x, by=4.0))
passes_a_host_array = doubles(lambda x: twice(x, np.empty(max(len(x), 2), np.float32)))
overruns = doubles(lambda x: twice(x, cupy.empty(min(len(x), 2), x.dtype)))
forgets_to_opt_in = doubles(lambda x: twice(x, shared_mem=50_000))
launches_nothing = doubles(lambda x: x + x)
uses_an_elementwise_kernel = doubles(
    lambda x: cupy.ElementwiseKernel("T x", "T y", "y = 2 * x")(twice(x) / 2)
)
