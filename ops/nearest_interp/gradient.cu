#include "geometry.cuh"

// The gradient's axes have fixed places, so the order of its sums does not depend on the layout.
enum { kChannels, kW, kH, kD, kDeep, kOuter };

// The first output whose source is `i` or later. A guess is corrected by the forward rule itself,
// so the two directions cannot round apart.
template <typename Index>
__device__ __forceinline__ Index first_copy(const Geometry<Index>& geometry,
                                            const Axis<Index>& axis, Index i) {
  const float guess = (i - geometry.after) * axis.inverse_ratio - geometry.before;
  Index o = min(static_cast<Index>(ceilf(fmaxf(guess, 0.0f))), axis.read_extent);
  while (o > 0 && geometry.source(o - 1, axis.ratio, axis.written.divisor) >= i) --o;
  while (o < axis.read_extent && geometry.source(o, axis.ratio, axis.written.divisor) < i) ++o;
  return o;
}

// Adds a corner of the window, at most two by two, in each plane. All its loads are in flight at
// once.
template <typename T, int Width, int Depth, typename Index>
__device__ __forceinline__ void add_corner(Sums<T, Width> (&sums)[Depth], const T* grad,
                                           const Index (&planes)[Depth], Index corner,
                                           const Geometry<Index>& geometry, bool two_rows,
                                           bool two_columns) {
  Pack<T, Width> terms[4][Depth] = {};
  for (int n = 0; n < 4; ++n) {
    const Index at =
        corner + n / 2 * geometry.axis[kH].read_stride + n % 2 * geometry.axis[kW].read_stride;
    if ((two_rows || n < 2) && (two_columns || n % 2 == 0)) {
      for (int p = 0; p < Depth; ++p)
        terms[n][p] = Pack<T, Width>::load(grad + as_signed(planes[p] + at));
    }
  }
  for (int n = 0; n < 4; ++n) {
    for (int p = 0; p < Depth; ++p) sums[p].add(terms[n][p]);
  }
}

// Sums the window of grad that was copied from Width neighbouring channels, in Depth planes at a
// time. There are no atomics. A plane past the end repeats the last one.
template <typename T, int Width, int Depth, typename Index>
__global__ void nearest_sum(const T* __restrict__ grad, T* __restrict__ dx,
                            const __grid_constant__ Geometry<Index> geometry) {
  if (thread_x() >= geometry.x_count) return;
  const auto& axes = geometry.axis;
  auto [rest, channel] = axes[kChannels].written.divide(thread_x() * Width);
  Index from = channel * axes[kChannels].read_stride, to = channel * axes[kChannels].write_stride;
  Index window[] = {1, 1, 1, 1};
#pragma unroll
  for (int a = kW; a <= kD; ++a) {
    if (axes[a].ratio < 0) break;
    const auto [quotient, i] = axes[a].written.divide(rest);
    const Index first = first_copy(geometry, axes[a], i);
    window[a] = first_copy<Index>(geometry, axes[a], i + 1) - first;
    from += first * axes[a].read_stride;
    to += i * axes[a].write_stride;
    rest = quotient;
  }
#pragma unroll 1
  for (Index z = thread_z(); z < geometry.z_count; z += threads_z()) {
#pragma unroll 1
    for (Index y = thread_y(); y < geometry.y_count; y += threads_y()) {
      Index planes_from[Depth], planes_to[Depth];
      for (int p = 0; p < Depth; ++p) {
        const Index plane = min(y * Depth + p, axes[kDeep].written.divisor - 1);
        planes_from[p] = from + plane * axes[kDeep].read_stride + z * axes[kOuter].read_stride;
        planes_to[p] = to + plane * axes[kDeep].write_stride + z * axes[kOuter].write_stride;
      }
      Sums<T, Width> sums[Depth] = {};
#pragma unroll 1
      for (Index d = 0; d < window[kD]; ++d) {
#pragma unroll 1
        for (Index h = 0; h < window[kH]; h += 2) {
#pragma unroll 1
          for (Index w = 0; w < window[kW]; w += 2) {
            const Index corner =
                d * axes[kD].read_stride + h * axes[kH].read_stride + w * axes[kW].read_stride;
            add_corner(sums, grad, planes_from, corner, geometry, h + 1 < window[kH],
                       w + 1 < window[kW]);
          }
        }
      }
      for (int p = 0; p < Depth; ++p) sums[p].store(dx + as_signed(planes_to[p]));
    }
  }
}
