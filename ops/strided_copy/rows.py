"""A tile as out sees it: rows, which are stored in whole chunks where that can be done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.ops.strided_copy.axes import CHUNK, SECTOR, Copy, alignment, ceil_div

MAX_PERIOD = 512  # words of a row, before its last axis; each takes two entries of a table
LONG_ROW_BYTES = 256
WARP = 32
SEAM = 32
HALO_SHARE = 4


@dataclass(frozen=True)
class Rows:
    tile: list[int]  # its extent on each axis
    steps: list[int]  # from one tile to the next
    rank: int  # a row runs through this many axes
    words: int  # in a row
    granule: int  # bytes that are stored whole or not at all; 0 if a row has gaps
    loose: int  # words of a row that may lie in no whole granule
    seamless: bool  # whether a row and the next tile's never share a granule


def lay_out_rows(copy: Copy, tile: list[int]) -> Rows:
    word, axes = copy.word, copy.axes
    words = rank = 0
    for axis, size in zip(axes, tile, strict=True):
        run = (words or 1) * word
        is_enough = words > MAX_PERIOD or (run >= LONG_ROW_BYTES and _grain(copy, tile, rank) >= SEAM)
        if axis.target != run or size == 1 or is_enough:
            break
        words, rank = (words or 1) * size, rank + 1
        if size < axis.extent:
            break
    if words * word < 2 * CHUNK:
        return _rows_with_gaps(tile)

    grain = _grain(copy, tile, rank)
    last = rank - 1
    halo = ceil_div(SEAM - word, axes[last].target)
    # Rather than share a sector with the next tile, take enough of its words to fill that sector.
    if (
        grain < SEAM
        and HALO_SHARE * halo <= tile[last] < axes[last].extent - halo
        and words * word >= 2 * SEAM
    ):
        grown = [*tile[:last], tile[last] + halo, *tile[rank:]]
        words = words // tile[last] * grown[last]
        return Rows(grown, tile, rank, words, SEAM, 2 * (SEAM // word - 1), seamless=True)
    if grain >= CHUNK:
        return Rows(tile, tile, rank, words, CHUNK, 0, seamless=True)
    granule = SECTOR if words * word >= LONG_ROW_BYTES else CHUNK
    return Rows(tile, tile, rank, words, granule, 2 * (granule // word - 1), seamless=False)


def _grain(copy: Copy, tile: Sequence[int], rank: int) -> int:
    """The alignment, up to a sector, of both ends of every row through that many axes."""
    axis, size = copy.axes[rank - 1], tile[rank - 1]
    ends = [copy.out_phase, axis.target * math.gcd(axis.extent, size)]
    return alignment(ends + [outer.target for outer in copy.axes[rank:]], SEAM)


def _rows_with_gaps(tile: list[int]) -> Rows:
    """Every word is loose, so a row need only keep a warp busy."""
    words = rank = 1
    words = tile[0]
    while rank < len(tile) and words < WARP and tile[rank] > 1:
        words, rank = words * tile[rank], rank + 1
    return Rows(tile, tile, rank, words, 0, words, seamless=False)
