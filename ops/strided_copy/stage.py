"""A tile's image in shared memory, and how x is loaded into it."""

import math
from dataclasses import dataclass

from kernelvet.ops.strided_copy.axes import CHUNK, Axis, Copy, alignment, ceil_div, reach, round_up
from kernelvet.ops.strided_copy.launch import axes_fields, sweep_fields
from kernelvet.ops.strided_copy.rows import Rows

BANK_BYTES = 128  # shared memory's banks repeat after this
NO_SWIZZLE = 31
LANES = 32
DENSE = 1.25  # x's span over its words' bytes, below which a whole line is worth fetching


@dataclass(frozen=True)
class Stage:
    size: int
    axes: list[Axis]  # the tile's, from the stage to out
    windows: list[Axis]  # from x to the stage
    window_bytes: int
    window_chunks: int  # the most that one touches
    swizzle_shift: int


def lay_out_stage(copy: Copy, rows: Rows) -> Stage:
    """Every stride equals x's modulo CHUNK, and no two windows touch the same chunk."""
    window_bytes, covered = copy.window(rows.tile)
    inside = copy.x_order[:covered]
    grain = _window_alignment(copy, rows, inside)
    slack = CHUNK - grain
    size = round_up(window_bytes, grain)
    axes, windows = [], []
    for a, (_, source, target) in enumerate(copy.axes):
        extent, pitch = rows.tile[a], abs(source)
        if source and extent > 1 and a not in inside:
            pitch = size + slack + (pitch - size - slack) % CHUNK
            size += (extent - 1) * pitch
            windows.append(Axis(extent, abs(source), pitch))
        axes.append(Axis(extent, pitch if source > 0 else -pitch, target))
    return Stage(
        size=round_up(size + slack, BANK_BYTES),
        axes=axes,
        windows=windows,
        window_bytes=window_bytes,
        window_chunks=ceil_div(window_bytes + slack, CHUNK),
        swizzle_shift=_swizzle_shift(axes[: rows.rank], CHUNK // copy.word if rows.granule else 1),
    )


def _window_alignment(copy: Copy, rows: Rows, inside: tuple[int, ...]) -> int:
    """That of the lowest byte of every window of every tile."""
    lowest, moves = copy.x_phase, []
    for a, (extent, source, _) in enumerate(copy.axes):
        lowest += (rows.tile[a] - 1) * min(source, 0)
        if a not in inside:
            moves.append(source)
        elif rows.tile[a] < extent:
            moves.append(source * math.gcd(extent - rows.tile[a], rows.steps[a]))
    return alignment([lowest, *moves])


def _swizzle_shift(columns: list[Axis], lane_words: int) -> int:
    """Makes the address bits that differ between neighbouring threads choose the banks."""
    apart = 0
    for extent, source, _ in columns:
        lane_words, coordinate = divmod(lane_words, extent)
        apart += coordinate * source
    lowest_bit = apart & -apart
    if lowest_bit <= CHUNK:
        return NO_SWIZZLE  # they are spread already, or all the same
    return (max(lowest_bit, BANK_BYTES) // CHUNK).bit_length() - 1


def loading_fields(copy: Copy, stage: Stage, threads: int) -> list[int]:
    last_in_x, last_in_stage = (span + stage.window_bytes - 1 for span in reach(stage.windows))
    window_count = math.prod(axis.extent for axis in stage.windows)
    return [
        stage.swizzle_shift,
        stage.window_bytes,
        reach(copy.axes)[0] < DENSE * copy.x_bytes,
        max(last_in_x - CHUNK + 2, 0),
        last_in_x,
        last_in_stage,
        *sweep_fields(window_count, stage.window_chunks, threads, LANES),
        *axes_fields(stage.windows),
    ]
