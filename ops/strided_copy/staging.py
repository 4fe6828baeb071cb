"""A tile's image in shared memory, and how x is loaded into it."""

import math
from dataclasses import dataclass

from kernelvet.ops.alignment import CHUNK, SECTOR, alignment, ceil_div, round_up
from kernelvet.ops.strided_copy.axes import Axis, Copy, reach
from kernelvet.ops.strided_copy.fields import axes_fields, sweep_fields
from kernelvet.ops.strided_copy.rows import Rows

BANK = 4  # bytes; narrower words are worth special ways of gathering
BANK_BYTES = 128  # shared memory's banks repeat after this
NO_SWIZZLE = 0
MOST_SWIZZLE = 9  # a longer shift would mix the two addresses of a pair
SWIZZLE_MASK = 0x700070
LANES = 32
DENSE = 1.25  # x's span over its words' bytes, below which a whole line is worth fetching


@dataclass(frozen=True)
class StagingBuffer:
    """The shared memory that holds one tile of x: "the stage", for short."""

    size: int
    axes: list[Axis]  # the tile's, from the stage to out
    windows: list[Axis]  # from x to the stage
    window_bytes: int
    window_chunks: int  # the most that one touches
    swizzle_shift: int


def lay_out_staging_buffer(copy: Copy, rows: Rows) -> StagingBuffer:
    """Every stride equals x's modulo SECTOR, and no two windows touch the same chunk."""
    window_bytes, covered = copy.window(rows.tile)
    inside = copy.x_order[:covered]
    grain = _window_alignment(copy, rows, inside)
    slack = max(CHUNK - grain, 0)
    size = round_up(window_bytes, min(grain, CHUNK))
    axes, windows = [], []
    for a, (_, source, target) in enumerate(copy.axes):
        extent, pitch = rows.tile[a], abs(source)
        if source and extent > 1 and a not in inside:
            pitch = size + slack + (pitch - size - slack) % SECTOR
            size += (extent - 1) * pitch
            windows.append(Axis(extent, abs(source), pitch))
        axes.append(Axis(extent, pitch if source > 0 else -pitch, target))
    return StagingBuffer(
        size=round_up(size + SECTOR - grain, BANK_BYTES),
        axes=axes,
        windows=windows,
        window_bytes=window_bytes,
        window_chunks=ceil_div(window_bytes + SECTOR - grain, CHUNK),
        swizzle_shift=_swizzle_shift(copy, rows, axes),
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
    return alignment([lowest, *moves], SECTOR)


def _swizzle_shift(copy: Copy, rows: Rows, axes: list[Axis]) -> int:
    """Makes the address bits that differ between neighbouring threads choose the banks."""
    if copy.word < BANK and axes[0].source % BANK:
        return NO_SWIZZLE  # the words of a chunk lie in every bank already
    apart, lane_words = 0, CHUNK // copy.word if rows.granule else 1
    for extent, source, _ in axes[: rows.rank]:
        lane_words, coordinate = divmod(lane_words, extent)
        apart += coordinate * source
    lowest_bit = apart & -apart
    if lowest_bit <= CHUNK:
        return NO_SWIZZLE  # they are spread already, or all the same
    return min((max(lowest_bit, BANK_BYTES) // CHUNK).bit_length() - 1, MOST_SWIZZLE)


def loading_fields(copy: Copy, stage: StagingBuffer, threads: int) -> list[int]:
    last_in_x, last_in_stage = (span + stage.window_bytes - 1 for span in reach(stage.windows))
    window_count = math.prod(axis.extent for axis in stage.windows)
    return [
        stage.swizzle_shift,
        0 if stage.swizzle_shift == NO_SWIZZLE else SWIZZLE_MASK,
        stage.window_bytes,
        reach(copy.axes)[0] < DENSE * copy.x_bytes,
        max(last_in_x - CHUNK + 2, 0),
        last_in_x,
        last_in_stage,
        *sweep_fields(window_count, stage.window_chunks, threads, LANES, SECTOR // CHUNK),
        *axes_fields(stage.windows),
    ]
