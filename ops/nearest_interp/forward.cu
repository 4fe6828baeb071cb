#include "geometry.cuh"

// Turns N indices on one axis of out into those that they are copied from.
template <int N, typename Index>
__device__ __forceinline__ void to_sources(const Geometry<Index>& geometry, const Axis<Index>& axis,
                                           Index (&indices)[N]) {
  if (axis.ratio < 0) return;
  for (int i = 0; i < N; ++i)
    indices[i] = geometry.source(indices[i], axis.ratio, axis.read_extent);
}

// Takes N flat indices apart along the axes `first` to `last` - 1. Gives each one's offset in x,
// and returns the first one's offset in out.
template <int N, typename Index>
__device__ __forceinline__ Index locate(const Geometry<Index>& geometry, int first, int last,
                                        Index index, Index (&from)[N]) {
  Index rest[N], along[N], to = 0;
  for (int i = 0; i < N; ++i) rest[i] = index + i, from[i] = 0;
#pragma unroll 1
  for (int a = first; a < last; ++a) {
    const Axis<Index>& axis = geometry.axis[a];
    for (int i = 0; i < N; ++i) {
      const auto [quotient, remainder] = axis.written.divide(rest[i]);
      rest[i] = quotient, along[i] = remainder;
    }
    to += along[0] * axis.write_stride;
    to_sources(geometry, axis, along);
    for (int i = 0; i < N; ++i) from[i] += along[i] * axis.read_stride;
  }
  return to;
}

// Gathers Width words that are neighbours in out, for each of Depth rows. A row past the end
// repeats the last one. There is no __restrict__, because the compiler would then put each row's
// loads next to its store, and wait for the rows one by one.
template <int Bytes, int Width, int Depth, typename Index>
__global__ void nearest_gather(const Word<Bytes>* x, Word<Bytes>* out,
                               const __grid_constant__ Geometry<Index> geometry) {
  if (thread_x() >= geometry.x_count) return;
  Index inner_from[Width];
  const Index inner_to =
      locate<Width, Index>(geometry, 0, geometry.deep, thread_x() * Width, inner_from);
  const Axis<Index>& deep = geometry.axis[geometry.deep];
#pragma unroll 1
  for (Index y = thread_y(); y < geometry.y_count; y += threads_y()) {
    Index rows[Depth], rows_to[Depth];
    for (int r = 0; r < Depth; ++r) {
      rows[r] = min(y + r * geometry.y_count, deep.written.divisor - 1);
      rows_to[r] = inner_to + rows[r] * deep.write_stride;
    }
    to_sources(geometry, deep, rows);
#pragma unroll 1
    for (Index z = thread_z(); z < geometry.z_count; z += threads_z()) {
      Index outer_from[1];
      const Index outer_to = locate(geometry, geometry.deep + 1, geometry.rank, z, outer_from);
      Pack<Word<Bytes>, Width> packs[Depth];
      for (int r = 0; r < Depth; ++r) {
        for (int i = 0; i < Width; ++i) {
          packs[r].at[i] = x[as_signed(outer_from[0] + rows[r] * deep.read_stride + inner_from[i])];
        }
      }
      for (int r = 0; r < Depth; ++r) packs[r].store(out + as_signed(outer_to + rows_to[r]));
    }
  }
}
