#include "../include/tiles.cuh"
#include "rows.cuh"

extern __shared__ int64 sources[];  // the offset in x of each of the tile's rows

// A tile's lines are rows of out, and its columns are their words. Without __restrict__, all the
// loads must come before the first store, and so are in flight at once.
template <int Bytes, int Depth>
__global__ void expand_rows(const char* x, char* out, const int64* table,
                            const __grid_constant__ Rows rows, Tiles tiles) {
  const int64 first = tiles.first_line<int64>();
#pragma unroll 1
  for (uint32 i = thread_in_block(); i < tiles.height; i += threads_in_block()) {
    const int64 row = min(first + i, rows.count - 1);
    const Sequence sequence = sequence_of(row, table, rows);
    const int64 x_row = sequence.first_read + (row - sequence.first_written) % sequence.read;
    sources[i] = x_row * rows.stride.from;
  }
  const int64 word = tiles.first_column<int64>() + threadIdx.x;
  const Offsets<uint64> at = rows.axes.locate(word);
  __syncthreads();
  if (word >= rows.words) return;
  x += rows.start.from + as_signed(at.from);
  out += rows.start.to + as_signed(at.to);
  const uint32 height = min(int64{tiles.height}, rows.count - first);
#pragma unroll 1
  for (uint32 y = threadIdx.y; y < height; y += Depth * blockDim.y) {
    Word<Bytes> held[Depth];
    for (int r = 0; r < Depth; ++r) {
      held[r] = *reinterpret_cast<const Word<Bytes>*>(x + sources[y + r * blockDim.y]);
    }
    // A streaming store leaves the cache to x, which is read again.
    for (int r = 0; r < Depth && y + r * blockDim.y < height; ++r) {
      const int64 row = first + (y + r * blockDim.y);
      __stcs(reinterpret_cast<Word<Bytes>*>(out + row * rows.stride.to), held[r]);
    }
  }
}
