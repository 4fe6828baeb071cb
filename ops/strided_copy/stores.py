"""How a block gathers its rows of out from the stage."""

import math
from dataclasses import dataclass
from enum import IntEnum

from kernelvet.ops.alignment import CHUNK, SECTOR, alignment, round_up
from kernelvet.ops.fast_division import divider
from kernelvet.ops.strided_copy.axes import Copy
from kernelvet.ops.strided_copy.fields import axes_fields, sweep_fields
from kernelvet.ops.strided_copy.rows import Rows
from kernelvet.ops.strided_copy.staging import BANK, NO_SWIZZLE, StagingBuffer

MANY_ROWS = 8


class Gather(IntEnum):
    SCATTERED = 0
    UNSWIZZLED = 1
    TWISTED = 2
    PACKED = 3
    IN_ORDER = 4
    REPEATED = 5


@dataclass(frozen=True)
class Stores:
    row_order: list[int]  # the axes that tell rows apart, innermost first
    row_count: int
    period: int
    gather: Gather
    column_table: int
    shared_bytes: int


def plan_stores(copy: Copy, rows: Rows, stage: StagingBuffer) -> Stores:
    def nearness(a: int) -> tuple[bool, bool, int]:
        """Neighbours in the stage go first. A cut axis goes late, so its rows skip as one run."""
        size, source, target = stage.axes[a]
        if not rows.granule:  # neighbours in out may share sectors
            return False, size < copy.extents[a], target
        return not source, size < copy.extents[a], abs(source)

    tile = rows.tile
    row_order = sorted((a for a in range(rows.rank, len(tile)) if tile[a] > 1), key=nearness)
    row_count = math.prod(tile[rows.rank :])
    period = math.prod(tile[: rows.rank - 1])
    column_table = stage.size + 8 * row_count
    words = CHUNK // copy.word
    table_lines = (period + words - 2) // words + 2
    shared_bytes = column_table + 4 * table_lines * (2 * words + 1)
    gather = _choose_gather(copy, rows, stage, row_order)
    return Stores(row_order, row_count, period, gather, column_table, shared_bytes)


def _choose_gather(copy: Copy, rows: Rows, stage: StagingBuffer, row_order: list[int]) -> Gather:
    if copy.word >= BANK or not rows.granule:
        return Gather.SCATTERED
    if rows.rank == 1 and stage.axes[0].source == copy.word:
        return Gather.IN_ORDER
    if rows.rank == 1 and stage.axes[0].source == 0:
        return Gather.REPEATED
    if row_order and _packs(copy, rows, row_order[0]):
        return Gather.PACKED
    if stage.swizzle_shift != NO_SWIZZLE:
        return Gather.SCATTERED
    is_close = abs(stage.axes[0].source) < BANK
    has_few_rows = math.prod(rows.tile[rows.rank :]) < MANY_ROWS
    return Gather.TWISTED if is_close or has_few_rows else Gather.UNSWIZZLED


def _lanes(copy: Copy, stage: StagingBuffer, stores: Stores) -> int:
    """How many neighbouring threads take one row. Those on other rows tend to read other banks."""
    if stores.gather is Gather.TWISTED:
        return 32
    is_word_by_word = stores.gather in (Gather.SCATTERED, Gather.UNSWIZZLED)
    if not is_word_by_word or copy.word >= BANK or stores.row_count < MANY_ROWS:
        return 16
    are_alike = stage.axes[stores.row_order[0]].target % SECTOR == 0
    return 8 if are_alike or copy.word > 1 else 4


def _packs(copy: Copy, rows: Rows, a: int) -> bool:
    """Whether this axis fills aligned banks with words of rows that are aligned alike in out."""
    extent, source, target = copy.axes[a]
    others = [axis.source for axis in (*copy.axes[:a], *copy.axes[a + 1 :])]
    starts = [copy.x_phase, source * math.gcd(extent, rows.tile[a]), *others]
    return source == copy.word and alignment(starts) >= BANK and target % rows.granule == 0


def storing_fields(
    copy: Copy, rows: Rows, stage: StagingBuffer, stores: Stores, threads: int
) -> list[int]:
    row_axes, columns = [stage.axes[a] for a in stores.row_order], stage.axes[: rows.rank]
    pack = BANK // copy.word if stores.gather is Gather.PACKED else 1
    seam = rows.steps[rows.rank - 1] * columns[-1].target
    chunks = round_up(seam, rows.granule) // CHUNK if rows.granule else 0
    repeat = stores.period // math.gcd(stores.period, CHUNK // copy.word)
    lanes = _lanes(copy, stage, stores)
    return [
        -sum((extent - 1) * source for extent, source, _ in stage.axes if source < 0),
        stage.size,
        stores.column_table,
        stores.gather,
        copy.repeats and not copy.leaves_gaps,
        copy.gains_from_prefetch,
        row_axes[0].target if row_axes else 0,
        *divider(stores.period),
        columns[-1].source,
        rows.granule - 1,
        rows.words * copy.word - rows.granule + 1 if rows.granule else 0,
        seam,
        rows.words - rows.loose,
        *sweep_fields(stores.row_count // pack, chunks, threads, lanes, SECTOR // CHUNK, repeat),
        *sweep_fields(stores.row_count, rows.loose, threads, lanes=threads),
        *axes_fields(row_axes),
        *axes_fields(columns),
    ]
