"""Ops that call built copies of kernels/launchers.cu. A test puts them all in one folder."""

from functools import partial
from pathlib import Path

import kernelvet as kv

PTX = kv.Library(Path(__file__).with_name("launchers.ptx"))
SHARED = kv.Library(Path(__file__).with_name("launchers.so"))
DENSE = kv.tensors("3", layouts="contiguous")
doubles = partial(kv.op, reference=lambda x: 2 * x, inputs={"x": DENSE}, out=DENSE)


@doubles()
def ptx(x, out):
    PTX.kernel("times<float>")(1, 3, (x, out, 3, 2))


@doubles(framework="cupy")
def ptx_in_cupy(x, out):
    PTX.kernel("times<float>")(1, 3, (x, out, 3, 2))


@doubles()
def shared_object(x, out):
    SHARED.function("run_by_value")((x, 0.5), {"operands": {"out": out}, "n": 3})
    SHARED.kernel("times<float>")(1, 3, (out, out, 3, 2))
    SHARED.function("run")(out, out, 3)


@doubles(framework="cupy")
def shared_object_in_cupy(x, out):
    SHARED.function("twice")(x, out, 3)


@doubles(framework="cupy")
def with_a_computed_name(x, out):
    PTX.kernel(f"times<{x.dtype.name[:5]}>")(1, 3, (x, out, 3, 2))
