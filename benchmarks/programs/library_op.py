"""A C++ launcher as an op."""

from pathlib import Path

import kernelvet as kv

TWICE = kv.Library(Path(__file__).with_name("twice.cu")).function("twice")


@kv.op(
    reference=lambda x: 2 * x,
    inputs={"x": kv.tensors("n", layouts="contiguous")},
    out="contiguous",
    index_bits=32,
)
def twice(x, out):
    TWICE(x, out, x.size)
