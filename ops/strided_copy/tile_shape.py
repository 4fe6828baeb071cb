"""Chooses the box of a copy that one block of tiled.cu moves."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import CHUNK, SECTOR, Axis, Copy, alignment, ceil_div, round_up

LEEWAY = 1.3  # a tile may pass its budget by this factor, to take an axis whole
BIAS = 1.0
REPEAT = 1
HALF = True
MISALIGNED_BIAS = 2.01


def x_order(axes: Sequence[Axis]) -> list[int]:
    """The axes that move through x, by rising stride."""
    moving = [a for a, axis in enumerate(axes) if axis.source]
    return sorted(moving, key=lambda a: abs(axes[a].source))


def window(copy: Copy, order: Sequence[int], tile: Sequence[int]) -> tuple[int, int]:
    """The bytes of x that a tile takes with only short gaps, and how many axes of `order` that is."""
    span = copy.word
    for covered, a in enumerate(order):
        stride = abs(copy.axes[a].source)
        if stride > span + SECTOR:
            return span, covered
        span += (tile[a] - 1) * stride
    return span, len(order)


def choose_tile(copy: Copy, order: Sequence[int], budget: int) -> list[int]:
    """The tile's extent on each axis, for about `budget` bytes on its larger side.

    It grows by doubling whichever side has the shorter runs, so at most two axes end up cut.
    """
    extents = [axis.extent for axis in copy.axes]
    tile = [1] * len(extents)
    words = 1
    # Where rows of out start in mid-sector, each end costs, so they should be longer.
    starts = [copy.out_phase, *(axis.target for axis in copy.axes if axis.target > 4 * SECTOR)]
    bias = BIAS if alignment(starts, SECTOR) == SECTOR else MISALIGNED_BIAS
    useful = order[: window(copy, order, extents)[1]]  # past a long gap, x gains nothing from more
    while True:
        out_run, a = _run(range(len(tile)), tile, extents)
        x_run, x_axis = _run(useful, tile, extents)
        if x_run * bias < out_run:
            a = x_axis
        if a is None:
            break
        size = tile[a]
        tile[a] = extents[a] if extents[a] < 3 * size else 2 * size
        words = words // size * tile[a]
        if words > 2 and words * 2 * SECTOR > budget and _footprint(copy, order, tile) > LEEWAY * budget:
            tile[a] = size + size // 2
            if not HALF or tile[a] >= extents[a] or _footprint(copy, order, tile) > LEEWAY * budget:
                tile[a] = size
            break
    # Repeats of x take no room in the stage.
    repeating = [a for a, axis in enumerate(copy.axes) if not axis.source and tile[a] < axis.extent]
    for a in repeating[:1]:
        room = max(REPEAT * budget // (math.prod(tile) * copy.word), 1)
        tile[a] = min(tile[a] << (room.bit_length() - 1), extents[a])
    return [_even_out(axis, size) for axis, size in zip(copy.axes, tile, strict=True)]


def _footprint(copy: Copy, order: Sequence[int], tile: Sequence[int]) -> int:
    """About the larger of a tile's bytes in out and in the stage."""
    span, covered = window(copy, order, tile)
    staged = (span + CHUNK) * math.prod([tile[a] for a in order[covered:]])
    return max(math.prod(tile) * copy.word, staged)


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
    grain = alignment([extent, size], grain)
    counts = (max(extent // size, 2), ceil_div(extent, size))
    sizes = [round_up(ceil_div(extent, count), grain) for count in counts]
    return min(sizes, key=lambda candidate: round_up(extent, candidate))
