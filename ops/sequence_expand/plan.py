"""The launch for sequence_expand or its gradient. rows.cuh explains the scheme."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import kernelvet as kv
from kernelvet.ops.fast_division import pack_indices
from kernelvet.ops.launching import PLANS_KEPT, Plan, grid_and_block
from kernelvet.ops.strided_copy.axes import (
    CHUNK,
    Axis,
    Copy,
    alignment,
    axes_fields,
    ceil_div,
    simplify,
)
from kernelvet.references.arguments import Array
from kernelvet.references.sequence_expand import Expansion

FORWARD = Path(__file__).with_name("forward.cu")
GRADIENT = Path(__file__).with_name("gradient.cu")

WORDS = 4  # kWords
MAX_RANK = 32  # kMaxRank


def sequence_table(expansion: Expansion) -> Array:
    """The first row of each sequence in x, then that of its copies; each list ends with a total."""
    table = np.zeros((2, len(expansion.bounds)), np.int64)
    table[0] = expansion.bounds
    np.cumsum(np.diff(expansion.bounds) * expansion.repeats, out=table[1, 1:])
    return table


@lru_cache(PLANS_KEPT)
def plan_forward(x: kv.Layout, out: kv.Layout, itemsize: int, sequences: int) -> Plan:
    row, word = _row(x, out, itemsize)
    return _plan(FORWARD, f"expand_rows<{word}>", x, out, itemsize, row, word, sequences)


@lru_cache(PLANS_KEPT)
def plan_gradient(grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any], sequences: int) -> Plan:
    row, widest = _row(grad, dx, dtype.itemsize)
    word = CHUNK if widest == CHUNK else dtype.itemsize
    name = f"sum_copies<{dtype.name}, {word // dtype.itemsize}>"
    return _plan(GRADIENT, name, grad, dx, dtype.itemsize, row, word, sequences)


def _row(read: kv.Layout, written: kv.Layout, itemsize: int) -> tuple[Copy, int]:
    """The copy of one row, and the widest word that is aligned in every row."""
    addresses = read.offset * itemsize, written.offset * itemsize
    row = simplify(read.shape[1:], read.strides[1:], written.strides[1:], itemsize, *addresses)
    pitches = (side.strides[0] * itemsize for side in (read, written) if side.shape[0] > 1)
    return row, alignment(pitches, row.word)


def _plan(
    source: Path,
    name: str,
    read: kv.Layout,
    written: kv.Layout,
    itemsize: int,
    row: Copy,
    word: int,
    sequences: int,
) -> Plan:
    axes = list(row.axes)
    if (pieces := row.word // word) > 1:
        run = axes.pop(0).extent if axes and axes[0][1:] == (row.word, row.word) else 1
        axes.insert(0, Axis(run * pieces, word, word))
    rows, words = written.shape[0], math.prod(axis.extent for axis in axes)
    pitches = read.strides[0] * itemsize, written.strides[0] * itemsize
    fields = [rows, words, row.x_start, row.out_start, *pitches, *axes_fields(axes, MAX_RANK, 64)]
    grid, block = grid_and_block(ceil_div(words, WORDS), rows)
    return Plan(source, name, grid, block, (pack_indices(fields, 64), sequences))
