"""A tile's image in shared memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.ops.strided_copy.axes import CHUNK, Axis, Copy, alignment, ceil_div, round_up
from kernelvet.ops.strided_copy.rows import Rows
from kernelvet.ops.strided_copy.tile_shape import window

BANK_BYTES = 128  # shared memory's banks repeat after this
NO_SWIZZLE = 31


@dataclass(frozen=True)
class Stage:
    size: int
    strides: list[int]  # of each axis of the copy
    windows: list[Axis]  # from x to the stage
    window_bytes: int
    window_chunks: int  # the most that one touches


def lay_out_stage(copy: Copy, order: Sequence[int], rows: Rows) -> Stage:
    """Every stride equals x's modulo CHUNK, and no two windows touch the same chunk."""
    window_bytes, covered = window(copy, order, rows.tile)
    inside = order[:covered]
    lowest, starts = copy.x_phase, []
    for a, (extent, source, _) in enumerate(copy.axes):
        lowest += (rows.tile[a] - 1) * min(source, 0)
        if a not in inside:
            starts.append(source)
        elif rows.tile[a] < extent:
            starts.append(source * math.gcd(extent - rows.tile[a], rows.steps[a]))
    grain = alignment([lowest, *starts])
    slack = CHUNK - grain
    size = round_up(window_bytes, grain)
    strides, windows = [], []
    for a, (_, source, _) in enumerate(copy.axes):
        pitch = abs(source)
        if source and rows.tile[a] > 1 and a not in inside:
            pitch = size + slack + (pitch - size - slack) % CHUNK
            size += (rows.tile[a] - 1) * pitch
            windows.append(Axis(rows.tile[a], abs(source), pitch))
        strides.append(pitch if source > 0 else -pitch)
    chunks = ceil_div(window_bytes + slack, CHUNK)
    return Stage(round_up(size + slack, BANK_BYTES), strides, windows, window_bytes, chunks)


def swizzle_shift(columns: Sequence[Axis], lane_words: int) -> int:
    """Makes the address bits that differ between neighbouring threads choose the banks."""
    apart = 0
    for extent, source, _ in columns:
        lane_words, coordinate = divmod(lane_words, extent)
        apart += coordinate * source
    lowest_bit = apart & -apart
    if 0 < lowest_bit <= CHUNK:
        return NO_SWIZZLE  # they are spread already
    return (max(lowest_bit, BANK_BYTES) // CHUNK).bit_length() - 1
