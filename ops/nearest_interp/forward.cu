#include "geometry.cuh"

template <typename Index>
__device__ __forceinline__ Index read_offset(const Geometry<Index>& geometry,
                                             const Axis<Index>& axis, Index o) {
  return (axis.ratio < 0 ? o : geometry.source(o, axis.ratio, axis.read_extent)) * axis.read_stride;
}

// Takes N flat indices apart along the axes `first` to `last` - 1. Gives each one's offset in x,
// and returns the first one's offset in out.
template <int N, typename Index>
__device__ __forceinline__ Index locate(const Geometry<Index>& geometry, int first, int last,
                                        Index index, Index (&from)[N]) {
  Index rest[N], to = 0;
  for (int i = 0; i < N; ++i) rest[i] = index + i, from[i] = 0;
#pragma unroll 1
  for (int a = first; a < last; ++a) {
    const Axis<Index> axis = geometry.axis[a];
    for (int i = 0; i < N; ++i) {
      const auto [quotient, o] = axis.written.divide(rest[i]);
      from[i] += read_offset(geometry, axis, o);
      if (i == 0) to += o * axis.write_stride;
      rest[i] = quotient;
    }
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
  const Axis<Index> deep = geometry.axis[geometry.deep];
#pragma unroll 1
  for (Index y = thread_y(); y < geometry.y_count; y += threads_y()) {
    Offsets<Index> rows[Depth];
    for (int r = 0; r < Depth; ++r) {
      const Index o = min(y + r * geometry.y_count, deep.written.divisor - 1);
      rows[r] = {read_offset(geometry, deep, o), inner_to + o * deep.write_stride};
    }
#pragma unroll 1
    for (Index z = thread_z(); z < geometry.z_count; z += threads_z()) {
      Index outer_from[1];
      const Index outer_to = locate(geometry, geometry.deep + 1, geometry.rank, z, outer_from);
      Pack<Word<Bytes>, Width> packs[Depth];
      for (int r = 0; r < Depth; ++r) {
        for (int i = 0; i < Width; ++i) {
          packs[r].at[i] = x[as_signed(outer_from[0] + rows[r].from + inner_from[i])];
        }
      }
      for (int r = 0; r < Depth; ++r) packs[r].store(out + as_signed(outer_to + rows[r].to));
    }
  }
}
