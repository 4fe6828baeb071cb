// Matrix instructions, which a warp runs several at a time. See translation/tiles.py.
//
// A tile holds one or two registers of each lane, lane after lane. In the layouts of mma, that is a
// dense matrix with 8 rows (or, for B, 8 columns), each of which four lanes hold between them.
#pragma once

#include "shortcuts.cuh"
#include "vectors.cuh"

constexpr u32 TILE_ROWS = 8, ROW_BYTES = 16, MOST_ROW_ELEMENTS = 16;

// What a lane gives ldmatrix or stmatrix.
struct RowAddress {
  u64 address, site;
};

EXPORT u8* kv_tiles(Thread* thread) {
  u8*& tiles = thread->warp->tiles;
  Arena* arena = &thread->block->arena;
  if (!tiles) tiles = static_cast<u8*>(allocate_aligned(thread->machine(), arena, TILE_BYTES));
  return tiles;
}

// Lane 8m + r reads or writes row r of matrix m.
HOT void load_matrices(Warp* warp, const MatrixStep& step) {
  auto* rows = reinterpret_cast<const RowAddress*>(warp->tiles + step.c[0]);
  u8* result = warp->tiles + step.d;
  EACH_STEP(lane, step.count * TILE_ROWS, 1) {
    const u8* row = load(warp->lanes[lane], rows[lane].address, ROW_BYTES, rows[lane].site, PLAIN);
    host_copy_16_bytes(result + lane * ROW_BYTES, row);
  }
  EACH_STEP(at, step.transposed * step.count * TILE_ROWS * ROW_BYTES, TILE_ROWS * ROW_BYTES) {
    host_transpose_8x8_halves(result + at, result + at);
  }
}

COLD void store_matrices(Warp* warp, const MatrixStep& step) {
  auto* rows = reinterpret_cast<const RowAddress*>(warp->tiles + step.c[0]);
  u64 transposed[TILE_ROWS * 2];
  EACH_STEP(matrix, step.count, 1) {
    auto* words = reinterpret_cast<const u64*>(warp->tiles + step.a[matrix]);
    if (step.transposed) {
      host_transpose_8x8_halves(transposed, words);
      words = transposed;
    }
    EACH_STEP(row, TILE_ROWS, 1) {
      u64 lane = matrix * TILE_ROWS + row;
      kv_store_16(warp->lanes[lane], rows[lane].address, words[2 * row], words[2 * row + 1],
                  rows[lane].site);
    }
  }
}

// Each lane gives a wmma load or store an address, and the bytes from one row to the next.
COLD void check_fragment(Warp* warp, const MatrixStep& step) {
  auto* given = reinterpret_cast<const u64(*)[2]>(warp->tiles + step.c[0]);
  u64 address = given[0][0], pitch = given[0][1];
  EACH_STEP(lane, WARP, 1) {
    Thread* thread = warp->lanes[lane];
    if (given[lane][0] != address || given[lane][1] != pitch) {
      fail(thread, UNEVEN_FRAGMENT, thread->site);
    }
    if ((address | pitch) % step.count) {
      fail(thread, MISALIGNED_FRAGMENT, thread->site, address, step.count, pitch);
    }
  }
}

// D = A B + C. A has a tile for each band of 8 rows in each chunk of its depth.
HOT void multiply_matrices(u8* tiles, const MatrixStep& step) {
  constexpr u32 SUMS = TILE_ROWS * TILE_ROWS, FACTORS = TILE_ROWS * MOST_ROW_ELEMENTS;
  double memory[2 * SUMS + 4 * FACTORS + LINE / 8];
  auto* d = reinterpret_cast<double*>((u64(memory) + LINE - 1) & -LINE);
  double *a = d + 2 * SUMS, *b = a + 2 * FACTORS, *b_columns = b + FACTORS;
  u64 bands = step.count, depth = step.chunk_depth, size = TILE_ROWS * depth;
  EACH_STEP(band, bands, 1) widen(d + band * SUMS, tiles + step.c[band], SUMS, step.c_type);
  EACH_STEP(chunk, step.chunks, 1) {
    widen(b_columns, tiles + step.b[chunk], size, step.b_type);
    EACH_STEP(band, bands, 1) {
      widen(a + band * size, tiles + step.a[chunk * bands + band], size, step.a_type);
    }
    transpose(b, b_columns, TILE_ROWS, depth);
    multiply_accumulate(d, a, b, bands * TILE_ROWS, TILE_ROWS, depth);
  }
  narrow(tiles + step.d, d, bands * SUMS, step.d_type, step.saturates);
}

// All the lanes have met, and each instruction orders them anew.
COLD void run_matrix_steps(Block* block, Warp* warp, const MatrixStep* step) {
  LOOP for (; step->kind != NO_MORE_STEPS; ++step) {
    if (step->kind == MULTIPLY) {
      multiply_matrices(warp->tiles, *step);
    } else if (step->kind == CHECK_FRAGMENT) {
      check_fragment(warp, *step);
    } else if (step->kind == TRANSPOSE) {
      host_transpose_8x8_halves(warp->tiles + step->d, warp->tiles + step->a[0]);
    } else {
      step->kind == LOAD_MATRICES ? load_matrices(warp, *step) : store_matrices(warp, *step);
      warp->synced = ++block->now;
    }
  }
}
