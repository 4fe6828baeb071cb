"""Faults in how a launcher reads layouts and dtypes, around one copy kernel."""

from functools import partial
from pathlib import Path

import numpy as np

import kernelvet as kv
from kernelvet.model.layout import dense_strides
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
MAX_RANK = 9
THREADS, MOST_BLOCKS = 256, 132
TYPES = {"float32": "float", "float16": "__half", "bfloat16": "unsigned short"}
ASTRAY = "out-of-bounds-read out-of-bounds-write wrong-value unwritten-output race"


def copies(x=None, **options):
    inputs = {"x": x or kv.tensors("...")}
    return kv.op(reference=lambda x: x.copy(), inputs=inputs, compare="bits", **options)


def merged(x, out):
    """(extent, x's stride, out's stride) of each axis that moves, with neighbours joined."""
    axes = []
    for extent, x_stride, out_stride in zip(x.shape, x.strides, out.strides, strict=True):
        if axes and axes[-1][1:] == (extent * x_stride, extent * out_stride):
            axes[-1] = (axes[-1][0] * extent, x_stride, out_stride)
        elif extent != 1:
            axes.append((extent, x_stride, out_stride))
    return axes


def launch(x, out, *options, offset="long long", types=TYPES, most_axes=MAX_RANK):
    if not x.size:
        return
    axes = merged(x, out)[-most_axes:]
    columns = np.array(axes + [(1, 0, 0)] * (MAX_RANK - len(axes)), np.int64).T
    struct = np.int64(len(axes)).tobytes() + columns.tobytes()
    kernel = kv.Kernel(SOURCE, f"copy_view<{types[x.dtype.name]}, {offset}>", options)
    kernel((min(-(-x.size // THREADS), MOST_BLOCKS),), (THREADS,), (x, out, struct, x.size))


def as_dense(x):
    return x.view(x.shape, dense_strides(x.shape))


def is_dense(x):
    axes = zip(x.shape, x.strides, dense_strides(x.shape), strict=True)
    return all(extent == 1 or stride == dense for extent, stride, dense in axes)


def staged(x, out):
    scratch = kv.empty(x.shape, x.dtype, like=x)
    launch(x, scratch)
    launch(scratch, out)


@copies(kv.tensors("...", tuple(TYPES), values="any"), may_overlap="x")
def copy_view(x, out):
    (staged if kv.overlap(x, out) else launch)(x, out)


fault = partial(planted, twin=copy_view)


@fault(row="32-bit offset", smallest=2, kinds=ASTRAY)
@copies()
def copy_with_offsets_sized_by_count(x, out):
    launch(x, out, offset="int" if x.size < 2**31 else "long long")


@fault(row="32-bit offset", smallest=3, kinds=ASTRAY)
@copies()
def copy_with_offsets_sized_by_stride(x, out):
    narrow = max(map(abs, (x.size, *x.strides, *out.strides))) < 2**31
    launch(x, out, offset="int" if narrow else "long long")


@fault(row="assumed contiguity", smallest=2, kinds=ASTRAY)
@copies()
def copy_assuming_a_dense_input(x, out):
    launch(as_dense(x), out)


@fault(row="strided output", smallest=2, kinds=ASTRAY)
@copies()
def copy_assuming_a_dense_output(x, out):
    launch(x, as_dense(out))


@fault(row="negative stride", smallest=2, kinds=ASTRAY)
@copies(index_bits=32)
def copy_with_unsigned_offsets(x, out):
    launch(x, out, offset="unsigned")


@fault(row="zero stride", smallest=2, kinds=ASTRAY)
@copies()
def copy_taking_stride_zero_for_one(x, out):
    launch(x.view(x.shape, tuple(stride or 1 for stride in x.strides)), out)


@fault(row="size-1 axis", smallest=2, kinds=ASTRAY)
@copies()
def copy_flattened_by_its_last_stride(x, out):
    if x.ndim and is_dense(x) and is_dense(out):
        x, out = (t.view((t.size,), t.strides[-1:]) for t in (x, out))
    launch(x, out)


@fault(row="rank", smallest=512, kinds=ASTRAY)
@copies()
def copy_of_at_most_eight_axes(x, out):
    launch(x, out, most_axes=8)


@fault(row="rank", smallest=1, kinds="unwritten-output")
@copies()
def copy_skipping_scalars(x, out):
    if x.shape:
        launch(x, out)


@fault(row="overlap", smallest=2, kinds="race wrong-value")
@copies(may_overlap="x")
def copy_staged_only_from_the_same_address(x, out):
    (staged if x.ptr == out.ptr else launch)(x, out)


@fault(row="unwritten output", smallest=THREADS * MOST_BLOCKS + 1, kinds="unwritten-output")
@copies()
def copy_with_a_capped_grid(x, out):
    launch(x, out, "-DNO_LOOP")


@fault(row="special values", smallest=1, kinds="wrong-value")
@copies(kv.tensors("...", values="any"))
def copy_losing_negative_zero(x, out):
    launch(x, out, "-DADD_ZERO")


@fault(row="special values", smallest=1, kinds="wrong-value")
@copies(kv.tensors("...", "float16", values="any"))
def copy_losing_nan_payloads(x, out):
    launch(x, out, "-DTHROUGH_FLOAT")


@fault(row="missing dtype", smallest=1, kinds="exception")
@copies(kv.tensors("...", tuple(TYPES)))
def copy_without_bfloat16(x, out):
    launch(x, out, types={"float32": "float", "float16": "__half"})
