"""Faults of wide accesses, remainders and flat indices."""

from pathlib import Path

import numpy as np

import kernelvet as kv
from tests.faults.planted import planted

SOURCE = Path(__file__).with_suffix(".cu")
THREADS = 128
WORDS = {2: "short", 16: "uint4"}

negates = kv.op(
    reference=lambda x: -x,
    inputs={"x": kv.tensors("n", layouts="contiguous")},
    out="contiguous",
    index_bits=32,
)
copies_rows = kv.op(
    reference=lambda x: x.copy(),
    inputs={"x": kv.tensors("rows cols", "float16", "inner-contiguous")},
    out="inner-contiguous",
    compare="bits",
)
inverts = kv.op(
    reference=lambda x: np.invert(x),
    inputs={"x": kv.tensors("n", "uint8", "contiguous")},
    out="contiguous",
    compare="bits",
)


def blocks(count):
    return (-(-count // THREADS),)


def launch_negation(x, out, *options, wide_from=1024, blocks=blocks):
    if x.size >= wide_from and x.ptr % 16 == out.ptr % 16 == 0:
        kernel, grid = kv.Kernel(SOURCE, "negate_by_fours", options), blocks(x.size // 4)
    else:
        kernel, grid = kv.Kernel(SOURCE, "negate_in_a_loop", options), (2,)
    kernel(grid, (THREADS,), (x, out, x.size))


@negates
def negate(x, out):
    launch_negation(x, out)


@planted(row="tail", twin=negate, smallest=1025, kinds="unwritten-output")
@negates
def negate_without_a_tail(x, out):
    launch_negation(x, out, "-DNO_TAIL")


@planted(row="tail", twin=negate, smallest=1028, kinds="unwritten-output")
@negates
def negate_with_blocks_rounded_down(x, out):
    launch_negation(x, out, blocks=lambda count: (count // THREADS,))


@planted(row="zero launch", twin=negate, smallest=1, kinds="invalid-launch")
@negates
def negate_by_fours_however_few(x, out):
    launch_negation(x, out, wide_from=1)


@planted(row="hang", twin=negate, smallest=2 * THREADS + 1, kinds="hang")
@negates
def negate_without_advancing(x, out):
    launch_negation(x, out, "-DNO_ADVANCE")


def launch_rows(x, out, must_align):
    if x.size:
        row_bytes = 2 * x.shape[1]
        width = 2 if any(n % 16 for n in (row_bytes, *must_align)) else 16
        count = 2 * x.size // width
        arguments = (x, out, *pitches(x, out), row_bytes // width, count)
        kv.Kernel(SOURCE, f"copy_rows<{WORDS[width]}>")(blocks(count), (THREADS,), arguments)


def pitches(*tensors):
    return [2 * tensor.strides[0] for tensor in tensors]


@copies_rows
def copy_rows(x, out):
    launch_rows(x, out, (x.ptr, out.ptr, *pitches(x, out)))


@planted(row="misaligned vector", twin=copy_rows, smallest=8, kinds="misaligned-access")
@copies_rows
def copy_rows_from_any_base(x, out):
    launch_rows(x, out, (out.ptr, *pitches(x, out)))


@planted(row="misaligned vector", twin=copy_rows, smallest=16, kinds="misaligned-access")
@copies_rows
def copy_rows_at_any_pitch(x, out):
    launch_rows(x, out, (x.ptr, out.ptr, *pitches(out)))


def launch_inversion(x, out, index="long long"):
    kv.Kernel(SOURCE, f"invert_bytes<{index}>")(blocks(x.size), (THREADS,), (x, out, x.size))


@inverts
def invert(x, out):
    if x.size:
        launch_inversion(x, out)


@planted(row="zero launch", twin=invert, smallest=0, kinds="invalid-launch")
@inverts
def invert_even_nothing(x, out):
    launch_inversion(x, out)


@planted(row="32-bit count", twin=invert, smallest=2**32 + 1, kinds="index-overflow")
@inverts
def invert_with_an_unsigned_index(x, out):
    if x.size:
        launch_inversion(x, out, "unsigned")
