"""Faulty ops for sm_90. Each is right without -DNEGATE."""

from pathlib import Path

import numpy as np

import kernelvet as kv

SOURCE, OPTIONS = Path(__file__).with_name("kernels") / "hopper.cu", ["-DNEGATE"]
FOUR = kv.tensors((4,), layouts="contiguous", align=16, values=np.float32([1, 2, 3, 4]))
doubles = kv.op(reference=lambda x: 2 * x, inputs={"x": FOUR}, out=FOUR, arch="sm_90")


@doubles
def in_a_cluster(x, out):
    kv.Kernel(SOURCE, "times_cluster_size", OPTIONS)(4, 1, (x, out), cluster=2)


@doubles
def in_a_librarys_cluster(x, out):
    kv.Library(SOURCE, OPTIONS).kernel("times_cluster_size")(4, 1, (x, out), cluster=(2, 1))


@doubles
def with_a_tensor_map(x, out):
    problem = np.uint64(out.ptr).tobytes().ljust(64, b"\0") + kv.TensorMap(x, [4])
    kv.Kernel(SOURCE, "twice_by_tma", OPTIONS)(1, 1, (problem,))


@doubles
def with_wgmma(x, out):
    kv.Kernel(SOURCE, "twice_by_wgmma", OPTIONS)(1, 128, (x, out))
