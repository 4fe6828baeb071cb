#include "geometry.cuh"

// The first output whose source is `i` or later. A guess is corrected by the forward rule itself,
// so the two directions cannot round apart.
template <typename Index>
__device__ __forceinline__ Index first_copy(const Rounding& rounding, int a,
                                            const Axis<Index>& axis, Index i) {
  const float guess = (i - rounding.after) * rounding.inverse_ratio[a] - rounding.before;
  Index o = min(static_cast<Index>(ceilf(fmaxf(guess, 0.0f))), axis.read_extent);
  while (o > 0 && rounding.source(a, o - 1, axis.written.divisor) >= i) --o;
  while (o < axis.read_extent && rounding.source(a, o, axis.written.divisor) < i) ++o;
  return o;
}

// Sums the window of grad that was copied from Width neighbouring channels, in Depth planes at a
// time. Each element has one owner, so there are no atomics and the order is fixed.
template <typename T, int Width, int Depth, typename Index>
__global__ void nearest_sum(const T* __restrict__ grad, T* __restrict__ dx,
                            const __grid_constant__ Positions<Index> positions,
                            const __grid_constant__ Planes planes,
                            const __grid_constant__ Rounding rounding) {
  if (thread_x() * Width >= positions.count) return;
  auto [rest, channel] = positions.channel.written.divide(thread_x() * Width);
  Index from = channel * positions.channel.read_stride;
  Index to = channel * positions.channel.write_stride;
  Index window[kMaxSpatialRank] = {1, 1, 1};
  for (int a = 0; a < kMaxSpatialRank; ++a) {
    if (a >= positions.rank) break;
    const Axis<Index>& axis = positions.spatial[a];
    const auto [quotient, i] = axis.written.divide(rest);
    const Index first = first_copy(rounding, a, axis, i);
    window[a] = first_copy<Index>(rounding, a, axis, i + 1) - first;
    from += first * axis.read_stride;
    to += i * axis.write_stride;
    rest = quotient;
  }

  for (int64 z = thread_z(); z < planes.z.count; z += threads_z()) {
    for (int64 y = thread_y() * Depth; y < planes.y.count; y += threads_y() * Depth) {
      const T* sources[Depth];
      for (int p = 0; p < Depth; ++p) {
        const int64 plane = min(y + p, planes.y.count - 1);
        sources[p] = grad + z * planes.z.read_stride + plane * planes.y.read_stride;
      }
      Sums<T, Width> sums[Depth] = {};
#pragma unroll 1
      for (Index d = 0; d < window[2]; ++d) {
#pragma unroll 1
        for (Index h = 0; h < window[1]; ++h) {
          Index at =
              from + d * positions.spatial[2].read_stride + h * positions.spatial[1].read_stride;
#pragma unroll 1
          for (Index w = 0; w < window[0]; ++w, at += positions.spatial[0].read_stride) {
            for (int p = 0; p < Depth; ++p)
              sums[p].add(Pack<T, Width>::load(sources[p] + as_signed(at)));
          }
        }
      }
      T* target = dx + z * planes.z.write_stride + as_signed(to);
      for (int p = 0; p < Depth; ++p) {
        if (y + p < planes.y.count) sums[p].store(target + (y + p) * planes.y.write_stride);
      }
    }
  }
}
