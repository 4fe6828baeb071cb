// The resize into an out that has no gaps. A line is a group of rows that together are a whole
// number of packs, so a pack may take words from two rows, in the same way on every line.
#include "../include/cache.cuh"
#include "../include/tiles.cuh"
#include "geometry.cuh"

struct Rows {
  Divider<uint32> words;  // in a row
  Divider<uint32> span;   // the most rows that a tile touches on one line
  uint32 group;           // rows in a line
  uint32 columns, count;  // packs in a line, and words in out
  uint32 inner_rank, rank;
};

// The blocks take x's bytes in order, and so can prefetch them for those that come later.
struct ReadAhead {
  uint32 bytes, share;  // of x, and of those for each block
  uint32 lead;          // this many blocks take two shares, which puts the rest as far ahead

  __device__ __forceinline__ void start(const void* x) const {
    constexpr uint32 kCacheLine = 128;
    const auto first_byte = [&](uint32 block) { return (block + min(block, lead)) * share; };
    const uint32 end = min(first_byte(blockIdx.x + 1), bytes);
#pragma unroll 1
    for (uint32 i = first_byte(blockIdx.x) + thread_in_block() * kCacheLine; i < end;
         i += threads_in_block() * kCacheLine) {
      prefetch(static_cast<const char*>(x) + i);
    }
  }
};

extern __shared__ uint32 row_starts[];

// A row past the end wraps round to the first, and is loaded but not stored.
template <int Bytes, int Width, int Depth>
__global__ void __launch_bounds__(256, 6)
    nearest_dense(const Word<Bytes>* x, Word<Bytes>* out,
                  const __grid_constant__ Geometry<uint32> geometry, Rows rows, Tiles tiles,
                  ReadAhead read_ahead) {
  read_ahead.start(x);
  const uint32 span = rows.span.divisor;
  uint32* words = row_starts + tiles.height * span + threadIdx.x;
  const uint32 column = tiles.first_column<uint32>() + threadIdx.x;
  const uint32 first_line = tiles.first_line<uint32>();
  const uint32 first_row = rows.words.quotient(tiles.first_column<uint32>() * Width);
#pragma unroll 1
  for (uint32 i = threadIdx.y; i < Width; i += blockDim.y) {
    words[i * blockDim.x] = locate(geometry, 0, rows.inner_rank, column * Width + i).from;
  }
#pragma unroll 1
  for (uint32 i = thread_in_block(); i < tiles.height * span; i += threads_in_block()) {
    const auto [line, row] = rows.span.divide(i);
    const uint32 index = (first_line + line) * rows.group + first_row + row;
    row_starts[i] = locate(geometry, rows.inner_rank, rows.rank, index).from;
  }
  __syncthreads();
  if (column >= rows.columns) return;
  uint32 from[Width];
  for (int i = 0; i < Width; ++i) from[i] = words[i * blockDim.x];
  const auto [row, word] = rows.words.divide(column * Width);
  const uint32 split = rows.words.divisor - word;  // where the next row begins
  const uint32* starts = row_starts + threadIdx.y * tiles.share * span + row - first_row;
  uint32 to = ((first_line + threadIdx.y * tiles.share) * rows.columns + column) * Width;
#pragma unroll 1
  for (uint32 y = 0; y < tiles.share; y += Depth) {
    Pack<Word<Bytes>, Width> packs[Depth];
    for (int r = 0; r < Depth; ++r, starts += span) {
      const uint32 own = starts[0], next = starts[1];
      for (int i = 0; i < Width; ++i) {
        packs[r].at[i] = x[as_signed((i < split ? own : next) + from[i])];
      }
    }
    for (int r = 0; r < Depth; ++r, to += rows.columns * Width) {
      if (to + Width <= rows.count) {
        packs[r].store(out + to);
      } else {
        for (int i = 0; i < Width; ++i) {
          if (to + i < rows.count) out[to + i] = packs[r].at[i];
        }
      }
    }
  }
}
