// The copy that swaps several short axes with several others. The axes that follow each other in x
// count as one index, the row, and those that do in out as another, the column. So a tile has the
// same shape whatever the extents, and need not be a box, as it must in tiled.cu.
//
// Each column of a tile is a window on x. A sector of out belongs to the tile in which it starts.
#include "../include/pack.cuh"
#include "axes.cuh"

constexpr uint32 kChunk = 16, kSector = 32, kWarp = 32;
constexpr uint32 kLanes = 8;  // neighbouring threads that store one row

extern __shared__ __align__(kChunk)
char shared[];

struct Side {
  uint32 extent, step;  // in all, and from one tile to the next
  Divider<uint32> tiles;
  Axes<uint32, 8> axes;
};

struct Transposition {
  uint32 x_span;
  uint32 tables;  // where they lie in shared memory, after the windows
  uint32 warp_columns;
  Divider<uint32> window_chunks;
  Side rows, columns;
  Axes<uint32, 8> outer;
};

// A chunk that crosses an end of x's span comes byte by byte.
__device__ __forceinline__ void start_loading(uint32 to, const char* x, uint32 from, uint32 span) {
  if (from <= span - kChunk) {
    const uint32 address = __cvta_generic_to_shared(shared + to);
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(address), "l"(x + from)
                 : "memory");
    return;
  }
#pragma unroll 1
  for (uint32 i = 0; i < kChunk; ++i) {
    if (from + i < span) shared[to + i] = x[from + i];
  }
}

template <int Bytes>
__global__ void copy_transposed(const char* x, char* out,
                                const __grid_constant__ Transposition plan) {
  constexpr int kWords = kChunk / Bytes, kSectorWords = kSector / Bytes;
  const auto [rest, row_tile] = plan.rows.tiles.divide(blockIdx.x);
  const auto [outer, column_tile] = plan.columns.tiles.divide(rest);
  const uint32 first_row = row_tile * plan.rows.step;
  const uint32 first_column = column_tile * plan.columns.step;
  const uint32 rows = min(plan.rows.step, plan.rows.extent - first_row);
  const uint32 columns =
      min(plan.columns.step + kSectorWords - 1, plan.columns.extent - first_column);
  const Offsets<uint32> corner = plan.outer.locate(outer);
  const auto row_starts = reinterpret_cast<uint32*>(shared + plan.tables);
  const auto windows = reinterpret_cast<unsigned short*>(row_starts + plan.rows.step);

  // Each lane finds one window, and the warp then loads them together. Every kWords windows are
  // a chunk further on, so that the lanes of a row read different banks.
  const uint32 lane = threadIdx.x % kWarp, warp_first = threadIdx.x / kWarp * plan.warp_columns;
  const uint32 warp_count = min(plan.warp_columns, columns - min(warp_first, columns));
  const uint32 own = warp_first + lane, chunks = plan.window_chunks.divisor;
  const uint32 start =
      corner.from + first_row * Bytes + plan.columns.axes.locate(first_column + own).from;
  const uint32 x_phase = reinterpret_cast<uint64>(x);
  if (lane < warp_count)
    windows[own] = (own * chunks + own / kWords) * kChunk + (x_phase + start) % kChunk;
#pragma unroll 1
  for (uint32 first = 0; first < warp_count * chunks; first += kWarp) {
    const auto [window, chunk] = plan.window_chunks.divide(first + lane);
    const uint32 from = __shfl_sync(~0u, start, window), phase = (x_phase + from) % kChunk;
    const uint32 column = warp_first + window;
    if (window < warp_count && chunk * kChunk < phase + rows * Bytes) {
      const uint32 to = (column * chunks + chunk + column / kWords) * kChunk;
      start_loading(to, x, from - phase + chunk * kChunk, plan.x_span);
    }
  }
  if (threadIdx.x < rows)
    row_starts[threadIdx.x] = plan.rows.axes.locate(first_row + threadIdx.x).to;
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();

#pragma unroll 1
  for (uint32 row = threadIdx.x / kLanes; row < rows; row += blockDim.x / kLanes) {
    const auto to =
        reinterpret_cast<Word<Bytes>*>(out + (corner.to + row_starts[row])) + first_column;
    const auto word = [&](int column) {
      return *reinterpret_cast<const Word<Bytes>*>(shared + row * Bytes + windows[column]);
    };
    const int seam = -reinterpret_cast<uint64>(to) % kSector / Bytes;
    const int begin = column_tile ? seam : seam - kSectorWords;
    const int end = min(seam + plan.columns.step, columns);
#pragma unroll 1
    for (int first = begin + threadIdx.x % kLanes * kWords; first < end; first += kLanes * kWords) {
      if (first >= 0 && first + kWords <= end) {
        Pack<Word<Bytes>, kWords> pack;
        for (int i = 0; i < kWords; ++i) pack.at[i] = word(first + i);
        pack.store(to + first);
      } else {
#pragma unroll 1
        for (int i = max(first, 0); i < min(first + kWords, end); ++i) to[i] = word(i);
      }
    }
  }
}
