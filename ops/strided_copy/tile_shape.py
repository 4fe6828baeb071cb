"""Chooses the box of a copy that one block of tiled.cu moves."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import CHUNK, Axis, Copy, alignment, ceil_div, round_up

SECTOR = 32  # memory moves in these, so a shorter gap costs nothing to read
TILE_BYTES = 16384
MIN_TILE_BYTES = 1024
ENOUGH_TILES = 512  # to give every multiprocessor several
OUT_BIAS = 1.0


def x_order(axes: Sequence[Axis]) -> list[int]:
    """The axes that move through x, by rising stride."""
    moving = [a for a, axis in enumerate(axes) if axis.source]
    return sorted(moving, key=lambda a: abs(axes[a].source))


def window(copy: Copy, order: Sequence[int], extents: Sequence[int]) -> tuple[int, list[int]]:
    """The bytes of the longest stretch of x with only short gaps, and the axes that it covers."""
    span, covered = copy.word, []
    for a in order:
        stride = abs(copy.axes[a].source)
        if stride > span + SECTOR:
            break
        span += (extents[a] - 1) * stride
        covered.append(a)
    return span, covered


def choose_tile(copy: Copy, order: Sequence[int]) -> list[int]:
    """The tile's extent on each axis: it grows by doubling whichever side has the shorter runs."""
    extents = [axis.extent for axis in copy.axes]
    span, covered = window(copy, order, extents)
    staged_bytes = max(copy.word, (span + CHUNK) / math.prod(extents[a] for a in covered))
    even_share = math.prod(extents) * staged_bytes / ENOUGH_TILES
    most_words = 1.3 * min(max(even_share, MIN_TILE_BYTES), TILE_BYTES) / staged_bytes
    tile = [1] * len(extents)
    words = 1
    while True:
        out_run, a = _run(range(len(tile)), tile, extents)
        x_run, x_axis = _run(order, tile, extents)
        if x_run * OUT_BIAS < out_run:
            a = x_axis
        if a is None:
            break
        grown = extents[a] if extents[a] < 3 * tile[a] else 2 * tile[a]
        words = words // tile[a] * grown
        if words > most_words:
            break
        tile[a] = grown
    return [_even_out(axis, size) for axis, size in zip(copy.axes, tile, strict=True)]


def _run(
    order: Sequence[int], tile: Sequence[int], extents: Sequence[int]
) -> tuple[float, int | None]:
    """How many words a tile takes in a row in this order, and the axis on which they stop."""
    words = 1
    for a in order:
        words *= tile[a]
        if tile[a] < extents[a]:
            return words, a
    return math.inf, None


def _even_out(axis: Axis, size: int) -> int:
    """A size near this one with which the last tile overlaps little, and sectors stay whole."""
    extent = axis.extent
    if round_up(extent, size) - extent <= extent // 32:
        return size
    grain = SECTOR // alignment([axis.source, axis.target], SECTOR)
    grain = min(alignment([extent], grain), size)
    counts = (max(extent // size, 2), ceil_div(extent, size))
    sizes = [round_up(ceil_div(extent, count), grain) for count in counts]
    return min(sizes, key=lambda candidate: round_up(extent, candidate))
