"""A slice plugin that took its bounds as they came, and the fix that mended half of that."""

from pathlib import Path

from hypothesis import strategies as st

import kernelvet as kv
from kernelvet import references
from tests.faults.planted import planted

KERNEL = kv.Kernel(Path(__file__).with_suffix(".cu"), "slice_row")


def bounds(dims):
    return st.integers(-dims["n"] - 2, dims["n"] + 2)


slices = kv.op(
    reference=lambda x, start, end: references.slice(x, [0], [start], [end]),
    inputs={"x": kv.tensors("n"), "start": bounds, "end": bounds},
    dims={"n": (1, None)},
    compare="bits",
)


def launch(x, out, first, count):
    if count > 0:
        KERNEL((-(-count // 256),), (256,), (x, out, first, count, *x.strides, *out.strides))


@slices
def slice_row(x, start, end, out):
    first, stop, _ = slice(start, end).indices(x.size)
    launch(x, out, first, stop - first)


BAD_BOUNDS = "out-of-bounds-read out-of-bounds-write unwritten-output wrong-value"


@planted(smallest=1, kinds=BAD_BOUNDS, row="slice bounds", twin=slice_row)
@slices
def slice_without_wrapping_or_clamping(x, start, end, out):
    launch(x, out, start, end - start)


@planted(smallest=1, kinds="exception", row="slice bounds", twin=slice_row)
@slices
def slice_declining_negative_bounds(x, start, end, out):
    if min(start, end) < 0:
        raise NotImplementedError(f"negative bounds: {start}:{end}")
    launch(x, out, start, min(end, x.size) - start)
