// A tile's columns are packs of Width words that are neighbours in out. They run over the inner
// axes, and its lines over the rest: usually W against H and planes for NCHW, and channels against
// pixels for NHWC.
#include "../include/cache.cuh"
#include "../include/tiles.cuh"
#include "geometry.cuh"

constexpr int kMostWidth = 8;
constexpr int kMostShare = 4;  // of lines, where packs are that wide

template <typename Index>
struct Gather {
  Index columns, lines, inner_rank, rank;
};

extern __shared__ __align__(16) char shared[];

// A thread takes neighbouring lines, Depth at a time. A line past the end repeats the last one.
// Without __restrict__, the loads of all Depth lines come before the first store.
template <int Bytes, int Width, int Depth, typename Index>
__global__ void __launch_bounds__(256, 8)
    nearest_gather(const Word<Bytes>* x, Word<Bytes>* out,
                   const __grid_constant__ Geometry<Index> geometry, Gather<Index> gather,
                   Tiles tiles) {
  const auto lines = reinterpret_cast<Offsets<Index>*>(shared);
  const auto words = lines + tiles.height + threadIdx.x;
  const Index column = tiles.first_column<Index>() + threadIdx.x;
#pragma unroll 1
  for (uint32 i = threadIdx.y; i < Width; i += blockDim.y) {
    words[i * blockDim.x] = locate(geometry, 0, gather.inner_rank, column * Width + i);
  }
#pragma unroll 1
  for (uint32 i = thread_in_block(); i < tiles.height; i += threads_in_block()) {
    const Index line = min(tiles.first_line<Index>() + i, gather.lines - 1);
    lines[i] = locate(geometry, gather.inner_rank, gather.rank, line);
  }
  __syncthreads();
  if (column >= gather.columns) return;
  Index from[Width];
  for (int i = 0; i < Width; ++i) from[i] = words[i * blockDim.x].from;
  const Index to = words[0].to;
  const Offsets<Index>* own = lines + threadIdx.y * tiles.share;
  // Each narrow word in flight takes a register, so the later lines wait in the cache.
  if constexpr (Width == kMostWidth) {
#pragma unroll
    for (uint32 y = Depth; y < kMostShare; ++y) {
      if (y < tiles.share) prefetch(x + as_signed(own[y].from + from[0]));
    }
  }
  Pack<Word<Bytes>, Width> packs[Depth];
  Index held = ~own[0].from;
#pragma unroll 1
  for (uint32 y = 0; y < tiles.share; y += Depth) {
    Offsets<Index> line[Depth];
    for (int r = 0; r < Depth; ++r) {
      line[r] = own[y + r];
      if (Depth == 1 && line[r].from == held) continue;
      held = line[r].from;
      for (int i = 0; i < Width; ++i) packs[r].at[i] = x[as_signed(held + from[i])];
    }
    for (int r = 0; r < Depth; ++r) packs[r].store(out + as_signed(line[r].to + to));
  }
}
