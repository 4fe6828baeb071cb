"""The launch for sequence_expand or its gradient. rows.cuh explains the scheme."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import kernelvet as kv
from kernelvet.ops.alignment import CHUNK, alignment
from kernelvet.ops.fast_division import pack_indices
from kernelvet.ops.launching import PLANS_KEPT, Launch, Tiles, grid_and_block
from kernelvet.ops.strided_copy.axes import Axis, simplify
from kernelvet.ops.strided_copy.fields import axes_fields
from kernelvet.references.arguments import Array
from kernelvet.references.sequence_expand import Offsets

FORWARD = Path(__file__).with_name("forward.cu")
GRADIENT = Path(__file__).with_name("gradient.cu")

MAX_RANK = 32  # kMaxRank
BATCH = 8  # copies that a thread of the gradient loads at once


@dataclass(frozen=True, eq=False)
class Sequences:
    """Where each sequence starts in x and in the result, worked out apart from the reference."""

    x_rows: Array
    out_rows: Array

    @classmethod
    def of(cls, rows: int, ref_offsets: Offsets, offsets: Offsets | None) -> "Sequences":
        """The arguments must be valid."""
        if len(ref_offsets) < 2:
            return cls(np.array([0, rows]), np.array([0, rows]))
        x_rows = np.arange(rows + 1) if offsets is None else np.asarray(offsets, np.int64)
        copies, out_rows = np.asarray(ref_offsets, np.int64), np.zeros_like(x_rows)
        np.cumsum((x_rows[1:] - x_rows[:-1]) * (copies[1:] - copies[:-1]), out=out_rows[1:])
        return cls(x_rows, out_rows)

    def __len__(self) -> int:
        return len(self.x_rows) - 1

    @property
    def is_copy(self) -> bool:
        return np.array_equal(self.x_rows, self.out_rows)


def sequence_table(sequences: Sequences, *, writing_x: bool) -> Array:
    """What `sequence_of` reads."""
    x_rows, out_rows = sequences.x_rows, sequences.out_rows
    written, read = (x_rows, out_rows) if writing_x else (out_rows, x_rows)
    rows = int(written[-1])
    step = 1 << _hint_shift(rows, len(sequences))
    hints = written[:-1].searchsorted(np.arange(0, rows + step, step), "right") - 1
    return np.concatenate([written, read, hints])


def _hint_shift(rows: int, sequences: int) -> int:
    """One or two hints for each sequence."""
    return max(rows // sequences, 1).bit_length() - 1


@lru_cache(PLANS_KEPT)
def plan_forward(x: kv.Layout, out: kv.Layout, itemsize: int, sequences: int) -> Launch:
    rows = _Rows.between(x, out, itemsize, sequences, words=(16, 8, 4, 2, 1))
    depth = 2 if rows.word == CHUNK else 4
    tiles = Tiles.over(rows.words, out.shape[0], depth=depth, turns=2, widest=32, threads=128)
    name, constants = f"expand_rows<{rows.word}, {depth}>", (rows.struct, tiles.struct)
    return Launch(FORWARD, name, tiles.grid, tiles.block, constants, 8 * tiles.height)


@lru_cache(PLANS_KEPT)
def plan_gradient(grad: kv.Layout, dx: kv.Layout, dtype: np.dtype[Any], sequences: int) -> Launch:
    rows = _Rows.between(grad, dx, dtype.itemsize, sequences, words=(CHUNK, dtype.itemsize))
    name = f"sum_copies<{dtype.name}, {rows.word // dtype.itemsize}, {BATCH}>"
    return Launch(GRADIENT, name, *grid_and_block(rows.words, dx.shape[0]), (rows.struct,))


@dataclass(frozen=True)
class _Rows:
    word: int  # bytes that move as one
    words: int  # in a row
    struct: bytes

    @classmethod
    def between(
        cls,
        read: kv.Layout,
        written: kv.Layout,
        itemsize: int,
        sequences: int,
        words: tuple[int, ...],
    ) -> "_Rows":
        """Takes the first of `words` that is aligned in every row."""
        addresses = read.offset * itemsize, written.offset * itemsize
        row = simplify(read.shape[1:], read.strides[1:], written.strides[1:], itemsize, *addresses)
        pitches = [side.strides[0] * itemsize * (side.shape[0] > 1) for side in (read, written)]
        word = next(word for word in words if word <= alignment(pitches, row.word))
        axes = list(row.axes)
        if word < row.word:
            run = axes.pop(0).extent if axes and axes[0][1:] == (row.word, row.word) else 1
            axes.insert(0, Axis(run * row.word // word, word, word))
        rows, count = written.shape[0], math.prod(axis.extent for axis in axes)
        fields = [rows, count, sequences, _hint_shift(rows, sequences), row.x_start, row.out_start]
        fields += [*pitches, *axes_fields(axes, MAX_RANK, 64)]
        return cls(word, count, pack_indices(fields, 64))
