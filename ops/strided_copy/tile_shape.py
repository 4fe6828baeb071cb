"""Chooses the box of a copy that one block of tiled.cu moves."""

import math
from collections.abc import Sequence

from kernelvet.ops.strided_copy.axes import CHUNK, SECTOR, Axis, Copy, alignment, ceil_div, round_up

LEEWAY = 1.3  # a tile may pass its budget by this factor, to take an axis whole
STAGE_SHARE = 1.5  # and its stage, which holds x's gaps too, may be this much larger again


def choose_tile(copy: Copy, budget: int) -> list[int]:
    """The tile's extent on each axis, for about `budget` bytes.

    It grows on whichever side has the shorter runs, so it cuts one axis for each side, and perhaps
    one on which x repeats.
    """
    extents = copy.extents
    x_side = copy.x_order[: copy.window(extents)[1]]  # past a long gap, x gains nothing from more
    out_side = range(len(extents))
    preference = _preference_for_out(copy)
    tile = [1] * len(extents)
    while True:
        out_run, a = _run(out_side, tile, extents)
        x_run, x_axis = _run(x_side, tile, extents)
        if x_run * preference < out_run:
            a = x_axis
        if a is None:
            break
        size = tile[a]
        tile[a] = extents[a] if extents[a] < 3 * size else 2 * size
        if not _fits(copy, tile, LEEWAY * budget):
            tile[a] = min(size + size // 2, extents[a])
            if not _fits(copy, tile, budget):
                tile[a] = size
            break
    # Repeats of x take no room in the stage, and spare the cache a crowd on the same lines.
    most = budget * (2 if copy.word >= 4 else 1)
    for a in [a for a in out_side if not copy.axes[a].source and tile[a] < extents[a]][:1]:
        room = max(most // (math.prod(tile) * copy.word), 1)
        tile[a] = min(tile[a] << (room.bit_length() - 1), extents[a])
    return [_even_out(axis, size) for axis, size in zip(copy.axes, tile, strict=True)]


def _preference_for_out(copy: Copy) -> float:
    """How many times longer than x's runs out's should be."""
    if copy.axes[0].target > copy.word:
        return 4  # every sector is written in part
    starts = [copy.out_phase, *(axis.target for axis in copy.axes if axis.target > 4 * SECTOR)]
    if alignment(starts, SECTOR) < SECTOR:  # each end of a row costs
        return 4 if copy.word == 1 else 2
    return 1 if copy.word >= 4 else 0.4  # narrow words have no instructions to spare on windows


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


def _fits(copy: Copy, tile: Sequence[int], limit: float) -> bool:
    words = math.prod(tile)
    if words * 2 * SECTOR <= limit:  # no word takes more of the stage than this
        return True
    span, covered = copy.window(tile)
    staged = (span + CHUNK) * math.prod([tile[a] for a in copy.x_order[covered:]])
    return words * copy.word <= limit and staged <= STAGE_SHARE * limit


def _even_out(axis: Axis, size: int) -> int:
    """A size near this one with which the last tile overlaps little, and sectors stay whole."""
    extent = axis.extent
    if round_up(extent, size) - extent <= extent // 32:
        return size
    grain = alignment([extent, size], SECTOR // alignment([axis.source, axis.target], SECTOR))
    counts = (max(extent // size, 2), ceil_div(extent, size))
    sizes = [round_up(ceil_div(extent, count), grain) for count in counts]
    return min(sizes, key=lambda candidate: round_up(extent, candidate))
