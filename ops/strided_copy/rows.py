"""A tile as out sees it: rows, which are stored in whole chunks where that can be done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernelvet.ops.alignment import CHUNK, SECTOR, alignment, ceil_div
from kernelvet.ops.strided_copy.axes import Copy

MAX_PERIOD = 512  # words of a row, before its last axis; each takes two entries of a table
LONG_ROW_BYTES = 256
SHORT_ROW_BYTES = 128
WARP = 32


@dataclass(frozen=True)
class Rows:
    tile: list[int]  # its extent on each axis
    steps: list[int]  # from one tile to the next
    rank: int  # a row runs through this many axes
    words: int  # in a row
    granule: int  # bytes that are stored whole or not at all; 0 if every word is loose
    loose: int  # words of a row that may lie in no whole granule
    seamless: bool  # whether a row and the next tile's never share a granule


def lay_out_rows(copy: Copy, tile: list[int]) -> Rows:
    word = copy.word
    rank = _contiguous_rank(copy, tile)
    words = math.prod(tile[:rank])
    if words * word < 2 * CHUNK:
        return _loose_rows(tile)
    grain = _grain(copy, tile, rank)
    if word >= 4 and grain < CHUNK and words * word < SHORT_ROW_BYTES:
        return _loose_rows(tile)  # its ends would be most of it
    size = tile[rank - 1]
    if grain < SECTOR and (halo := halo_of(copy, rank - 1, size)):
        grown = [*tile[: rank - 1], size + halo, *tile[rank:]]
        words = math.prod(grown[:rank])
        return Rows(grown, tile, rank, words, SECTOR, 2 * (SECTOR // word - 1), seamless=True)
    if grain >= CHUNK:
        return Rows(tile, tile, rank, words, CHUNK, 0, seamless=True)
    granule = SECTOR if words * word >= LONG_ROW_BYTES else CHUNK
    return Rows(tile, tile, rank, words, granule, 2 * (granule // word - 1), seamless=False)


def halo_of(copy: Copy, a: int, size: int) -> int:
    """How much of the next tile fills the sector that they would share; 0 if that is too much.

    The tile has that size on this axis, which ends its rows.
    """
    extent, _, target = copy.axes[a]
    halo = ceil_div(SECTOR - copy.word, target)
    return halo if 2 * halo <= size < extent - halo and size * target >= 2 * SECTOR else 0


def _contiguous_rank(copy: Copy, tile: Sequence[int]) -> int:
    """How many axes a row should take of those that follow each other in out with no gap."""
    words = 1
    for rank, (axis, size) in enumerate(zip(copy.axes, tile, strict=True)):
        run = words * copy.word
        if axis.target != run or size == 1 or words > MAX_PERIOD:
            return rank
        if run >= LONG_ROW_BYTES and _grain(copy, tile, rank) == SECTOR:
            return rank
        if size < axis.extent:
            return rank + 1
        words *= size
    return len(tile)


def _grain(copy: Copy, tile: Sequence[int], rank: int) -> int:
    """The alignment, up to a sector, of both ends of every row through that many axes."""
    axis, size = copy.axes[rank - 1], tile[rank - 1]
    ends = [copy.out_phase, axis.target * math.gcd(axis.extent, size)]
    return alignment(ends + [outer.target for outer in copy.axes[rank:]], SECTOR)


def _loose_rows(tile: list[int]) -> Rows:
    """Where every word is loose, a row need only keep a warp busy."""
    words, rank = tile[0], 1
    while rank < len(tile) and words < WARP and tile[rank] > 1:
        words, rank = words * tile[rank], rank + 1
    return Rows(tile, tile, rank, words, 0, words, seamless=False)
