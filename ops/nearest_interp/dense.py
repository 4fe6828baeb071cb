"""Plans a launch of dense.cu, for the resizes on which it is faster than forward.cu."""

import math
from pathlib import Path
from typing import NamedTuple

from kernelvet.ops.alignment import CHUNK, SECTOR, ceil_div
from kernelvet.ops.fast_division import divider, pack_indices
from kernelvet.ops.launching import Launch, Tiles
from kernelvet.ops.nearest_interp.geometry import Axis, count_of, pack_geometry

DENSE = Path(__file__).with_name("dense.cu")

LEAST_ROW_WORDS = {1: 64, 2: 32, 4: 32}  # by word
LONGEST_BYTE_ROW = 4096  # single bytes gain least here, and lose on longer rows
LEAST_LINES = 8
COLUMNS = 32  # in a tile
MANY_WORDS, FEW_WORDS = 1 << 20, range(1 << 13, 1 << 19)
CACHED_BYTES = 12 << 20  # of out, from which the widest packs pay
LEAD_BYTES = 8 << 20  # read and written between a prefetch and its use. More would be evicted.
MOST_SHRINKAGE = {1: 1, 2: 3, 4: 1}  # by word. Past this, a pack's words lie too far apart in x.
MOSTLY_WRITES = 6  # out's size over x's, from which a thread takes a second turn


class Tuning(NamedTuple):
    width: int  # words in a pack
    depth: int  # lines that a thread has in flight
    turns: int = 1


def plan_dense(axes: list[Axis], mode: str, word: int, width: int, stacked: bool) -> Launch | None:
    """For an aligned out, and 32-bit indices. None if out has gaps, or forward.cu is as fast.

    That kernel would store packs of `width` words, and if `stacked`, take whole planes as lines.
    """
    count = count_of(axes)
    has_no_gaps = all(
        axis.write_stride == count_of(axes[:n]) for n, axis in enumerate(axes) if axis.extent > 1
    )
    if word > 4 or count * max(word, 2) >= 2**31 or not has_no_gaps:
        return None
    tuning = _tuning(axes, word, width, stacked)
    if tuning is None:
        return None
    rank = next(n for n in range(len(axes) + 1) if count_of(axes[:n]) >= LEAST_ROW_WORDS[word])
    row = count_of(axes[:rank])
    group = SECTOR // math.gcd(SECTOR, row * word)  # rows that make whole sectors
    group *= ceil_div(2 * COLUMNS * tuning.width, group * row)
    columns, lines = group * row // tuning.width, ceil_div(count, group * row)
    if lines < LEAST_LINES or (word == 1 and row > LONGEST_BYTE_ROW):
        return None
    tiles = Tiles.over(columns, lines, depth=tuning.depth, turns=tuning.turns, widest=COLUMNS)
    words = tiles.block[0] * tuning.width
    span = ceil_div(words, row) + 2
    rows = [*divider(row), *divider(span), group, columns, count, rank, len(axes)]
    x_bytes, blocks = _words_in_order(axes) * word * (count >= MANY_WORDS), tiles.grid[0]
    read_ahead = x_bytes, ceil_div(x_bytes, blocks), blocks * LEAD_BYTES // (x_bytes + count * word)
    constants = (
        pack_geometry(axes, mode, 32),
        pack_indices(rows),
        tiles.struct,
        pack_indices(read_ahead),
    )
    name = f"nearest_dense<{word}, {tuning.width}, {tuning.depth}>"
    shared_bytes = 4 * (tiles.height * span + words)
    return Launch(DENSE, name, tiles.grid, tiles.block, constants, shared_bytes)


def _tuning(axes: list[Axis], word: int, width: int, stacked: bool) -> Tuning | None:
    """Fitted to timings of random resizes on an H100 and an H200."""
    count, x_words = count_of(axes), _words_in_order(axes)
    # Eight words cost more instructions here, so forward.cu keeps the packs that it can store.
    is_faster = word == 4 or (word == 2 and width == 1)
    if x_words and count * word >= CACHED_BYTES and is_faster:
        return Tuning(CHUNK // word, 2, 1 + (count >= MOSTLY_WRITES * x_words))
    shrinkage = math.prod(axis.read_extent for axis in axes) / count
    if count >= MANY_WORDS and width == 1 and shrinkage <= MOST_SHRINKAGE[word]:
        return Tuning(4, 4)
    return Tuning(4, 2) if count in FEW_WORDS and stacked and word == 2 else None


def _words_in_order(axes: list[Axis]) -> int:
    """How many words x has, if out takes them all, in their order in memory. Otherwise 0."""
    words = 1
    for axis in axes:
        if axis.read_extent > axis.extent or (axis.read_extent > 1 and axis.read_stride != words):
            return 0
        words *= axis.read_extent
    return words
