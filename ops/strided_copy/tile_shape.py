"""Chooses the box of a copy that one block of tiled.cu moves: the cheapest of a few that it tries.

The figures here are fitted to timings of random copies on an H200.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from kernelvet.ops.alignment import CHUNK, SECTOR, alignment, even_share, round_up
from kernelvet.ops.strided_copy.axes import Axis, Copy
from kernelvet.ops.strided_copy.rows import halo_of

TILE_BYTES = 16384  # the size that the recipes below are written for
LEEWAY = 1.3  # a tile may pass its size by this factor, to take an axis whole
STAGE_SHARE = 1.5  # and its stage, which holds x's gaps too, may be this much larger again
MOST_STAGED = 27000  # before the leeway

# A tile takes so many bytes of x in a row, so many repeats of those, and then as long a run of out
# as brings it to the third figure, in bytes.
FOR_WIDE_WORDS = [(256, 1, 16384), (512, 1, 16384), (2048, 1, 9000), (128, 1, 16384)]
FOR_NARROW_WORDS = [(256, 1, 16384), (256, 1, 9000), (128, 1, 26000), (64, 1, 16384)]
FOR_NARROW_GAPS = [(128, 4, 16384), (256, 1, 16384), (64, 16, 16384)]
FOR_WIDE_GAPS = [(128, 4, 9000), (256, 1, 9000), (64, 16, 9000)]
FOR_REPEATS = [(32, 64, 26000), (64, 64, 9000), (32, 4, 26000), (128, 4, 26000)]


def choose_tile(copy: Copy, tile_bytes: int) -> list[int]:
    """The tile's extent on each axis. It cuts one axis for each side, and one that x repeats."""
    x_side = copy.x_order[: copy.window(copy.extents)[1]]  # past a long gap, x gains nothing
    repeated = [a for a, axis in enumerate(copy.axes) if not axis.source]
    scale = tile_bytes / TILE_BYTES
    tiles = []
    for x_bytes, repeats, size in _recipes(copy):
        tile = [1] * len(copy.axes)
        _extend(copy, tile, x_side, x_bytes * math.sqrt(scale) / copy.word)
        _extend(copy, tile, repeated, repeats * math.sqrt(scale))
        span, windows = _windows(copy, tile)
        room = size * scale / (math.prod(tile) * copy.word)
        stage_room = min(STAGE_SHARE * size * scale, MOST_STAGED) / (windows * (span + CHUNK))
        _extend(copy, tile, range(len(tile)), max(min(room, stage_room), 1))
        tiles.append(tile)
    return min(tiles, key=_costing(copy, scale))


def _recipes(copy: Copy) -> list[tuple[int, int, int]]:
    if copy.leaves_gaps:
        return FOR_WIDE_GAPS if copy.word >= 4 else FOR_NARROW_GAPS
    if copy.repeats:
        return FOR_REPEATS
    return FOR_WIDE_WORDS if copy.word >= 4 else FOR_NARROW_WORDS


def _extend(copy: Copy, tile: list[int], order: Iterable[int], factor: float) -> None:
    """Multiplies the tile's volume by about that factor, filling the axes in this order."""
    for a in order:
        factor *= tile[a]
        extent = copy.extents[a]
        if extent > LEEWAY * factor:
            if factor >= 2:
                tile[a] = max(tile[a], _even_size(copy.axes[a], factor))
            return
        tile[a] = extent
        factor /= extent


def _even_size(axis: Axis, most: float) -> int:
    """A size of up to about `most`, with which the last tile overlaps little."""
    extent, source, target = axis
    size = 1 << (int(most).bit_length() - 1)
    if size + size // 2 <= most:
        size += size // 2
    if -extent % size <= extent // 32:
        return size
    whole_sectors = SECTOR // alignment((source, target), SECTOR)
    even = even_share(extent, int(most * 1.15))
    return round_up(even, math.gcd(extent, size, whole_sectors))


def _windows(copy: Copy, tile: Sequence[int]) -> tuple[int, int]:
    """The bytes in each of a tile's windows on x, and their number."""
    span, covered = copy.window(tile)
    return span, math.prod([tile[a] for a in copy.x_order[covered:]])


def _costing(copy: Copy, scale: float) -> Callable[[Sequence[int]], float]:
    """What a tile costs for each byte that it writes, in no unit."""
    words = math.prod(copy.extents)
    x_start = copy.x_phase + sum([(n - 1) * source for n, source, _ in copy.axes if source < 0])
    x_starts = [x_start, *[source for _, source, _ in copy.axes if abs(source) > 4 * SECTOR]]
    window_cost = 450 if alignment(x_starts, SECTOR) == SECTOR else 1050

    def cost(tile: Sequence[int]) -> float:
        size = math.prod(tile) * copy.word
        span, windows = _windows(copy, tile)
        overlap = math.prod(map(round_up, copy.extents, tile)) / words
        reading = overlap * (5.5 + windows * (4.2 * span + window_cost) / size)
        starting = 43000 * scale / size
        staging = windows * (span + CHUNK) / (2400 * scale)
        return reading + _writing_cost(copy, tile) + starting + staging

    return cost


def _writing_cost(copy: Copy, tile: Sequence[int]) -> float:
    """Each run of out costs, more if it is misaligned, and most if its ends share sectors.

    A run goes on over short gaps.
    """
    run, starts, shared, is_whole = copy.word, copy.out_phase, 1.0, True
    for a, (extent, _, target) in enumerate(copy.axes):
        if target != run:
            starts |= target | run
        if is_whole and target <= run + SECTOR:
            run += (tile[a] - 1) * target
            is_whole = tile[a] == extent
            if halo_of(copy, a, tile[a]):
                shared = tile[a] / extent
    return (1800 + 1300 * shared if (starts | run) % SECTOR else 400) / run
