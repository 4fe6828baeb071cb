"""Right ops, each of which uses another way to declare its inputs."""

import numpy as np

import kernelvet as kv

STEP = kv.Kernel(
    """
extern "C" __global__ void step(float* p, float* m, const float* g, int n) {
  const int i = blockIdx.x * 128 + threadIdx.x;
  if (i >= n) return;
  m[i] = 0.5f * m[i] + g[i];
#ifndef FORGET_P
  p[i] -= m[i];
#endif
}""",
    "step",
)
FORGETFUL_STEP = kv.Kernel(STEP.source.code, "step", ["-DFORGET_P"])

steps = kv.op(
    reference=lambda p, m, g: (p - (0.5 * m + g), 0.5 * m + g),
    inputs=dict.fromkeys("pmg", kv.tensors("n", layouts="contiguous")),
    in_place=("p", "m"),
    index_bits=32,
)


@steps
def momentum_step(p, m, g):
    STEP(p.size // 128 + 1, 128, (p, m, g, p.size))


@steps
def forgetful_step(p, m, g):
    FORGETFUL_STEP(p.size // 128 + 1, 128, (p, m, g, p.size))


@kv.op(
    reference=lambda table, index: table[index],
    inputs={
        "table": kv.tensors("rows width"),
        "index": lambda dims: kv.tensors("... n", "int64", values=(0, dims["rows"] - 1)),
    },
    dims={"rows": (1, None), "width": {3, 64, 96}},
    framework="numpy",
)
def gather(table, index):
    return table[index]


@kv.op(
    reference=lambda x, y, out=None: (x + y, x - y),
    inputs={"x": kv.tensors("a b", values=(0.1, 0.7)), "y": kv.tensors("a b", align=16)},
    dims={"b": range(4, 99, 4)},
    out=("inner-contiguous", "any"),
    in_place=("x", "y"),
    index_bits=32,
    framework="numpy",
)
def butterfly(x, y, out):
    out[0][...], out[1][...] = np.add(x, y), np.subtract(x, y)
