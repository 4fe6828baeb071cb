"""Plans a launch of tiled.cu. tiled_plan.cuh explains the terms and the fields."""

import math
from pathlib import Path

from kernelvet.ops.fast_division import pack_indices
from kernelvet.ops.launching import Launch
from kernelvet.ops.strided_copy.axes import Copy
from kernelvet.ops.strided_copy.fields import MAX_TILE_RANK
from kernelvet.ops.strided_copy.grid import MAX_CUTS, MAX_OUTER_RANK, pack_grid, plan_grid
from kernelvet.ops.strided_copy.rows import Rows, lay_out_rows
from kernelvet.ops.strided_copy.staging import lay_out_staging_buffer, loading_fields
from kernelvet.ops.strided_copy.stores import Gather, plan_stores, storing_fields
from kernelvet.ops.strided_copy.tile_shape import choose_tile

TILED = Path(__file__).with_name("tiled.cu")

MAX_SHARED_BYTES = 48 * 1024
MAX_BLOCKS = 2**31 - 1
FULL_TILE_BYTES = 12000
SMALL_TILE_WORDS = 256
FEW_BLOCKS = 1024  # the GPU holds this many at once


def plan_tiled(copy: Copy, tile_bytes: int) -> Launch | None:
    """None if a tile of about that size is past the kernel's limits."""
    tile_bytes = min(tile_bytes, MAX_SHARED_BYTES)
    rows = lay_out_rows(copy, choose_tile(copy, tile_bytes))
    stage = lay_out_staging_buffer(copy, rows)
    stores = plan_stores(copy, rows, stage)
    if stores.shared_bytes > MAX_SHARED_BYTES:
        return plan_tiled(copy, tile_bytes // 2)
    grid = plan_grid(copy, rows)
    blocks = math.prod(grid.counts)
    box = zip(rows.tile, copy.axes, strict=True)
    if (
        sum((size - 1) * (abs(axis.source) + axis.target) for size, axis in box) >= 1 << 31
        or max(len(stage.windows), len(stores.row_order), rows.rank) > MAX_TILE_RANK
        or len(grid.cuts) > MAX_CUTS
        or len(grid.outer) > MAX_OUTER_RANK
        or blocks > MAX_BLOCKS
    ):
        return None
    is_packed = stores.gather is Gather.PACKED
    threads = _threads(copy, rows, blocks, is_packed)
    fields = loading_fields(copy, stage, threads) + storing_fields(
        copy, rows, stage, stores, threads
    )
    struct = pack_grid(copy, rows, stores, grid) + pack_indices(fields)
    struct += bytes(-len(struct) % 8)
    kernel = f"copy_tiled<{copy.word}, {str(is_packed).lower()}>"
    return Launch(TILED, kernel, blocks, threads, (struct,), stores.shared_bytes)


def _threads(copy: Copy, rows: Rows, blocks: int, is_packed: bool) -> int:
    """More hide latency, but each must find its bearings, and packed bytes are soon done."""
    words = math.prod(rows.tile)
    if words < SMALL_TILE_WORDS:
        return 64
    if is_packed and copy.word == 1:
        return 128
    is_full = words * copy.word >= FULL_TILE_BYTES
    return 256 if is_full or blocks < FEW_BLOCKS or not rows.granule else 128
