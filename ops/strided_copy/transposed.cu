// The transpose of one or more axes with one or more others. The axes that follow each other in x
// count as one index, the row, and those that do in out as another, the column. So one shape of
// tile serves whatever the extents, and a block starts and ends sooner than one of tiled.cu.
//
// Each column of a tile is a window on x. A sector of out belongs to the tile in which it starts.
#include "../include/pack.cuh"
#include "axes.cuh"

constexpr int kThreads = 512;
constexpr int kRows = 64, kLanes = 16;  // a tile has this many rows of this many chunks, at most

extern __shared__ __align__(128) char stage[];

struct Side {
  uint32 extent, step;  // in all, and from one tile to the next
  Axes<uint32, 4> axes;
};

struct Transposition {
  uint32 x_span;
  uint32 pitch;       // from one window to the next in the stage: an odd number of words
  uint32 rows_first;  // whether the next block takes the next rows, or else the next columns
  Divider<uint32> inner_tiles, outer_tiles;
  Side rows, columns;
  Axes<uint32, 8> batch;
};

// A chunk that crosses an end of x's span comes byte by byte.
__device__ __forceinline__ void start_loading(uint32 to, const char* x, uint32 from, uint32 span) {
  if (from <= span - kChunk) {
    to += __cvta_generic_to_shared(stage);
    asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to), "l"(x + from)
                 : "memory");
  } else {
    Pack<char, kChunk> bytes = {};
    for (int i = 0; i < kChunk; ++i) {
      if (from + i < span) bytes.at[i] = x[from + i];
    }
    bytes.store(stage + to);
  }
}

// A window keeps its place within a chunk. If the columns are one axis, one pitch does that for
// them all. Otherwise they need a table of where they start. The odd pitch spreads the banks.
template <int Bytes, bool HasTable>
__global__ void __launch_bounds__(kThreads, 4)
    copy_transposed(const char* x, char* out, const __grid_constant__ Transposition plan) {
  constexpr uint32 kWords = kChunk / Bytes;
  constexpr uint32 kOverlap = kSector / Bytes - 1;  // columns that may complete the last sector
  constexpr uint32 kWindowChunks = kRows / kWords + 1;
  constexpr uint32 kWindowsAtOnce = kThreads / kWindowChunks;
  __shared__ unsigned short table[kLanes * kWords + kOverlap];

  const auto [rest, inner] = plan.inner_tiles.divide(blockIdx.x);
  const auto [matrix, outer] = plan.outer_tiles.divide(rest);
  const uint32 first_row = (plan.rows_first ? inner : outer) * plan.rows.step;
  const uint32 first_column = (plan.rows_first ? outer : inner) * plan.columns.step;
  const uint32 rows = min(plan.rows.step, plan.rows.extent - first_row);
  const uint32 columns = min(plan.columns.step + kOverlap, plan.columns.extent - first_column);
  const Offsets<uint32> corner = plan.batch.locate(matrix);
  const auto in_x = [&](uint32 column) {
    const auto& axes = plan.columns.axes;
    column += first_column;
    return corner.from + first_row * Bytes +
           (HasTable ? axes.locate(column).from : column * axes.stride.from);
  };
  const auto phase_of = [&](uint32 from) -> uint32 {
    return (reinterpret_cast<uint64>(x) + from) % kChunk;
  };
  const uint32 first_window = phase_of(in_x(0));

  const uint32 byte = threadIdx.x % kWindowChunks * kChunk;
  if (threadIdx.x < kWindowsAtOnce * kWindowChunks) {
#pragma unroll 1
    for (uint32 column = threadIdx.x / kWindowChunks; column < columns; column += kWindowsAtOnce) {
      const uint32 from = in_x(column), phase = phase_of(from);
      const uint32 to = HasTable ? column * plan.pitch / kChunk * kChunk + phase
                                 : first_window + column * plan.pitch;
      if (HasTable && byte == 0) table[column] = to;
      if (byte < phase + rows * Bytes) {
        start_loading(to - phase + byte, x, from - phase + byte, plan.x_span);
      }
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();

  const uint32 lane = threadIdx.x % kLanes;
#pragma unroll
  for (uint32 turn = 0; turn < kRows * kLanes / kThreads; ++turn) {
    const uint32 row = threadIdx.x / kLanes + turn * (kThreads / kLanes);
    if (row >= rows) break;
    const uint32 start =
        corner.to + plan.rows.axes.locate(first_row + row).to + first_column * Bytes;
    const auto to = reinterpret_cast<Word<Bytes>*>(out + start);
    const auto word = [&](uint32 column) {
      const uint32 window = HasTable ? table[column] : first_window + column * plan.pitch;
      return *reinterpret_cast<const Word<Bytes>*>(stage + (window + row * Bytes));
    };
    const uint32 begin = -reinterpret_cast<uint64>(to) % kSector / Bytes;
    const uint32 end = min(begin + plan.columns.step, columns), first = begin + lane * kWords;
    if (first + kWords <= end) {
      Pack<Word<Bytes>, kWords> pack;
      for (int i = 0; i < kWords; ++i) pack.at[i] = word(first + i);
      pack.store(to + first);
    }
    // The ends of a row of out lie in no whole chunk, and go a word to a lane.
    if (first_column == 0 && lane < begin) to[lane] = word(lane);
    if (begin < end && lane < (end - begin) % kWords) to[end - 1 - lane] = word(end - 1 - lane);
  }
}
