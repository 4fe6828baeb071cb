"""The one kernel that both sides test, with extents of at most SIDE."""

from pathlib import Path

import kernelvet as kv

SIDE = 16
KERNEL = kv.Kernel(Path(__file__).with_name("negate.cu"), "negate")


@kv.op(
    reference=lambda x: -x,
    inputs={"x": kv.tensors("rows cols")},
    dims={"rows": (0, SIDE), "cols": (0, SIDE)},
    compare="bits",
)
@kv.array_function(result=lambda x: (x.shape, x.dtype))
def negate(x: kv.Tensor, out: kv.Tensor) -> None:
    if x.size:
        KERNEL((-(-x.size // 128),), (128,), (x, out, *x.shape, *x.strides, *out.strides))
