#include "geometry.cuh"

// Gathers Width words that are neighbours in out, from each of Depth planes at a time.
template <int Bytes, int Width, int Depth, typename Index>
__global__ void nearest_gather(const Word<Bytes>* __restrict__ x, Word<Bytes>* __restrict__ out,
                               const __grid_constant__ Positions<Index> positions,
                               const __grid_constant__ Planes planes,
                               const __grid_constant__ Rounding rounding) {
  if (thread_x() * Width >= positions.count) return;
  Index rest[Width], from[Width], to = 0;
  for (int i = 0; i < Width; ++i) {
    const auto [quotient, channel] = positions.channel.written.divide(thread_x() * Width + i);
    from[i] = channel * positions.channel.read_stride;
    if (i == 0) to = channel * positions.channel.write_stride;
    rest[i] = quotient;
  }
#pragma unroll 1
  for (int a = 0; a < positions.rank; ++a) {
    const Axis<Index>& axis = positions.spatial[a];
    for (int i = 0; i < Width; ++i) {
      const auto [quotient, o] = axis.written.divide(rest[i]);
      from[i] += rounding.source(a, o, axis.read_extent) * axis.read_stride;
      if (i == 0) to += o * axis.write_stride;
      rest[i] = quotient;
    }
  }

  for (int64 z = thread_z(); z < planes.z.count; z += threads_z()) {
    for (int64 y = thread_y() * Depth; y < planes.y.count; y += threads_y() * Depth) {
      Pack<Word<Bytes>, Width> packs[Depth];
      for (int p = 0; p < Depth; ++p) {
        const int64 plane = min(y + p, planes.y.count - 1);
        const Word<Bytes>* source = x + z * planes.z.read_stride + plane * planes.y.read_stride;
        for (int i = 0; i < Width; ++i) packs[p].at[i] = source[as_signed(from[i])];
      }
      Word<Bytes>* target = out + z * planes.z.write_stride + as_signed(to);
      for (int p = 0; p < Depth; ++p) {
        if (y + p < planes.y.count) packs[p].store(target + (y + p) * planes.y.write_stride);
      }
    }
  }
}
