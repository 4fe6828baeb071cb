"""Ops to mutate."""

from pathlib import Path

import kernelvet as kv

HERE = Path(__file__).parent
TOTAL = kv.Kernel(HERE / "sums.cu", "total", (f"-I{HERE / 'include'}",))
COUNT_DOWN = kv.Kernel(
    """#include <assert.h>
namespace { __device__ __noinline__ float zero(int n) { assert(n); return 0; } }
extern "C" __global__ void count_down(const float* x, float* out, int n) {
  *out = zero(n);
  for (volatile unsigned i = n; i > 0; i = i - 1) *out += x[min(i, n) - 1];
  if (sizeof(float) < 8) return;
  *out = 1;
}""",
    "count_down",
)


def sums(layouts):
    inputs = {"x": kv.tensors("n", layouts=layouts)}
    return kv.op(reference=lambda x: x.sum(), inputs=inputs, dims={"n": (1, 40)})


@sums("any")
def total(x, out):
    TOTAL((1,), (4,), (x, out, x.size, *x.strides))


@sums("contiguous")
def total_of_dense_inputs_only(x, out):
    total(x, out)


@sums("any")
def total_ignoring_strides(x, out):
    TOTAL((1,), (4,), (x, out, x.size, 1))


@sums("contiguous")
def count_down(x, out):
    COUNT_DOWN((1,), (1,), (x, out, x.size))
