// The copy that reorders: a block stages one box of x in shared memory, and gathers out from that.
//
// Both sides move in aligned 16-byte chunks, whatever their own alignment. On x's side the box is a
// set of windows: ranges of bytes, small gaps included. On out's side it is a set of rows. Offsets
// and strides are in bytes: 64 bits to find a tile, 32 bits inside it. tiled.py lays all this out.
#include "../include/word.cuh"
#include "axes.cuh"

constexpr int kChunk = 16;
using TileAxes = Axes<uint32, 8>;

// How a block's threads share a table of rows and columns.
struct Sweep {
  struct Start {
    uint32 row, column;
  };

  uint32 rows, columns;
  Divider<uint32> lanes;  // neighbouring threads on one row
  Divider<uint32> row_step;
  uint32 column_step;

  // A thread that is left over starts past the last column.
  __device__ __forceinline__ Start start() const {
    const auto [group, lane] = lanes.divide(threadIdx.x);
    const auto [segment, row] = row_step.divide(group);
    const uint32 column = segment * lanes.divisor + lane;
    return {row, column < column_step ? column : columns};
  }
};

struct GridAxis {
  uint64 last_origin;  // the last tile steps back to fit, and writes some values a second time
  Offsets<uint64> stride;
  Divider<uint32> tiles;
  uint32 extent;
};

struct Tiled {
  Offsets<uint64> start;    // the lowest bytes of the first tile
  long long x_low, x_high;  // x's span

  uint32 grid_rank;
  uint32 swizzle_shift;
  uint32 first_word;  // how far the tile's first word lies above its lowest byte, in the stage
  uint32 row_table, column_table;  // where they lie in shared memory, after the stage
  uint32 window_bytes;
  uint32 chunk_starts;     // a whole chunk starts within this many bytes of a row's start
  uint32 inner_words;      // those between the loose ends of a row
  Divider<uint32> period;  // a row's pattern in the stage repeats after this many words,
  uint32 period_stride;    // this much further on

  Sweep loads;  // windows by chunks
  Sweep chunks;  // rows by whole chunks
  Sweep loose;  // rows by the words that may lie in no whole chunk

  TileAxes window_axes;  // from x to the stage
  TileAxes row_axes;     // from the stage to out
  TileAxes column_axes;  // likewise
  GridAxis grid[16];
};

extern __shared__ __align__(128) char shared[];

// Permutes the chunks of each 128 bytes, so that a gather down a column meets every bank.
__device__ __forceinline__ uint32 swizzle(const Tiled& plan, uint32 address) {
  return address ^ (address >> plan.swizzle_shift & 0x70);
}

template <typename T>
__device__ __forceinline__ T& staged(const Tiled& plan, uint32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(swizzle(plan, address)));
}

__device__ __forceinline__ uint32 misalignment(const char* address) {
  return reinterpret_cast<uint64>(address) % kChunk;
}

__device__ __forceinline__ Offsets<uint64> locate_tile(const Tiled& plan) {
  Offsets<uint64> at = plan.start;
  uint32 index = blockIdx.x;
#pragma unroll 1
  for (uint32 a = 0; a < plan.grid_rank; ++a) {
    const GridAxis& axis = plan.grid[a];
    const auto [quotient, remainder] = axis.tiles.divide(index);
    const uint64 origin = min(uint64{remainder} * axis.extent, axis.last_origin);
    at.from += origin * axis.stride.from;
    at.to += origin * axis.stride.to;
    index = quotient;
  }
  return at;
}

#ifndef HINT
#define HINT ""
#endif

// The tile's lowest byte goes from `x` to `stage`, and each byte keeps its place within its chunk.
// Only from `low` to `high` bytes past `x` may be read.
__device__ __forceinline__ void load_windows(const Tiled& plan, const char* x, uint32 stage,
                                             int low, int high) {
  const Sweep& sweep = plan.loads;
  const Sweep::Start start = sweep.start();
#pragma unroll 1
  for (uint32 window = start.row; window < sweep.rows; window += sweep.row_step.divisor) {
    const Offsets<uint32> at = plan.window_axes.locate(window);
    const uint32 to = stage + at.to;
#pragma unroll 1
    for (int i = start.column * kChunk - to % kChunk; i < as_signed(plan.window_bytes);
         i += sweep.column_step * kChunk) {
      const int from = at.from + i;
      if (from >= low && from <= high - kChunk) {
        asm volatile("cp.async.cg.shared.global" HINT " [%0], [%1], 16;" ::"r"(swizzle(plan, to + i)),
                     "l"(x + from)
                     : "memory");
      } else {
#pragma unroll 1
        for (int b = max(from, low); b < min(from + kChunk, high); ++b) {
          staged<char>(plan, to + i + b - from) = x[b];
        }
      }
    }
  }
}

__device__ __forceinline__ uint2* row_table(const Tiled& plan) {
  return reinterpret_cast<uint2*>(shared + plan.row_table);
}

__device__ __forceinline__ uint32* column_table(const Tiled& plan) {
  return reinterpret_cast<uint32*>(shared + plan.column_table);
}

template <int Bytes>
__device__ __forceinline__ void fill_tables(const Tiled& plan, uint32 stage) {
#pragma unroll 1
  for (uint32 row = threadIdx.x; row < plan.chunks.rows; row += blockDim.x) {
    const Offsets<uint32> at = plan.row_axes.locate(row);
    row_table(plan)[row] = {stage + plan.first_word + at.from, at.to};
  }
#pragma unroll 1
  for (uint32 i = threadIdx.x; i < plan.period.divisor + kChunk / Bytes - 1; i += blockDim.x) {
    column_table(plan)[i] = plan.column_axes.locate(i).from;
  }
}

// Sixteen neighbouring bytes of the stage, from the five aligned words that they touch.
__device__ __forceinline__ uint4 read_unaligned(const Tiled& plan, uint32 address) {
  uint32 words[5];
  for (int i = 0; i < 5; ++i) words[i] = staged<uint32>(plan, (address + min(4 * i, 15)) & ~3);
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * address);
  return {words[0], words[1], words[2], words[3]};
}

#ifndef FUNNEL
#define FUNNEL 1
#endif

template <int Bytes>
__device__ __forceinline__ void store_chunks(const Tiled& plan, char* out) {
  constexpr int kWords = kChunk / Bytes;
  const Sweep& sweep = plan.chunks;
  const Sweep::Start start = sweep.start();
  const bool in_order = FUNNEL && Bytes < 4 && plan.period.divisor == 1 && plan.period_stride == Bytes;
  uint32 pattern[kWords];
  uint32 pattern_phase = ~0u;
#pragma unroll 1
  for (uint32 row = start.row; row < sweep.rows; row += sweep.row_step.divisor) {
    const uint2 at = row_table(plan)[row];
    char* to = out + at.y;
#pragma unroll 1
    for (uint32 i = start.column * kChunk + -misalignment(to) % kChunk; i < plan.chunk_starts;
         i += sweep.column_step * kChunk) {
      union {
        Word<Bytes> words[kWords];
        uint4 whole;
      } chunk;
      if (in_order) {
        chunk.whole = read_unaligned(plan, at.x + i);
      } else {
        const auto [repeats, phase] = plan.period.divide(i / Bytes);
        if (phase != pattern_phase) {
          pattern_phase = phase;
          const uint32* columns = column_table(plan) + phase;
          for (int k = 0; k < kWords; ++k) pattern[k] = columns[k];
        }
        const uint32 from = at.x + repeats * plan.period_stride;
        for (int k = 0; k < kWords; ++k) {
          chunk.words[k] = staged<Word<Bytes>>(plan, from + pattern[k]);
        }
      }
#ifdef STREAM
      __stcs(reinterpret_cast<uint4*>(to + i), chunk.whole);
#else
      *reinterpret_cast<uint4*>(to + i) = chunk.whole;
#endif
    }
  }
}

// The words that store_chunks leaves: the ends of misaligned rows, or all of a row with gaps.
template <int Bytes>
__device__ __forceinline__ void store_loose_words(const Tiled& plan, char* out) {
  const Sweep& sweep = plan.loose;
  const Sweep::Start start = sweep.start();
#pragma unroll 1
  for (uint32 i = start.column; i < sweep.columns; i += sweep.column_step) {
    const uint32 column = i < sweep.columns / 2 ? i : i + plan.inner_words;
    const Offsets<uint32> across = plan.column_axes.locate(column);
#pragma unroll 1
    for (uint32 row = start.row; row < sweep.rows; row += sweep.row_step.divisor) {
      const uint2 at = row_table(plan)[row];
      char* to = out + (at.y + across.to);
      if (across.to - misalignment(to) < plan.chunk_starts) continue;
      *reinterpret_cast<Word<Bytes>*>(to) = staged<Word<Bytes>>(plan, at.x + across.from);
    }
  }
}

template <int Bytes>
__global__ void copy_tiled(const char* x, char* out, const __grid_constant__ Tiled plan) {
  const Offsets<uint64> tile = locate_tile(plan);
  x += as_signed(tile.from);
  out += as_signed(tile.to);
  const uint32 stage = __cvta_generic_to_shared(shared) + misalignment(x);
  const int low = max(plan.x_low - as_signed(tile.from), -1ll * kChunk);
  const int high = min(plan.x_high - as_signed(tile.from), 0x7fffffffll);
  load_windows(plan, x, stage, low, high);
  fill_tables<Bytes>(plan, stage);
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  if (plan.chunks.columns) store_chunks<Bytes>(plan, out);
  if (plan.loose.columns) store_loose_words<Bytes>(plan, out);
}
