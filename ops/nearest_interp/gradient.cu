// Grid x runs over the elements of a plane, and y and z over planes. Planes share their windows, so
// a thread takes several.
#include "../include/grid.cuh"
#include "geometry.cuh"

// The gradient's axes have fixed places, so the order of its sums does not depend on the layout.
enum { kPacked, kW, kH, kD, kDeep, kOuter };

template <typename Index>
struct Counts {
  Index x, y, z;
};

// The first output whose source is `i` or later. A guess is corrected by the forward rule itself,
// so the two directions cannot round apart.
template <typename Index>
__device__ __forceinline__ Index first_copy(const Geometry<Index>& geometry,
                                            const Axis<Index>& axis, Index i) {
  if (axis.copies) return i * axis.copies;
  const float guess = (i - geometry.after) * axis.inverse_ratio - geometry.before;
  Index o = min(static_cast<Index>(ceilf(fmaxf(guess, 0.0f))), axis.read_extent);
  while (o > 0 && geometry.source(o - 1, axis.ratio, axis.written.divisor) >= i) --o;
  while (o < axis.read_extent && geometry.source(o, axis.ratio, axis.written.divisor) < i) ++o;
  return o;
}

// Adds a corner of the window, at most two by two, in each plane. A term past the window's edge
// loads its neighbour again and counts as zero: loads with no condition are in flight at once.
template <int Fold, typename T, int Width, int Depth, typename Index>
__device__ __forceinline__ void add_corner(Sums<T, Width> (&sums)[Depth], const T* grad,
                                           const Index (&planes)[Depth], Index corner,
                                           const Geometry<Index>& geometry, bool is_tall,
                                           bool is_wide) {
  constexpr int kColumns = 2 / Fold;
  using Terms = Pack<T, Width * Fold>;
  const Index rows[] = {corner, is_tall ? corner + geometry.axis[kH].read_stride : corner};
  const Index columns[] = {0, is_wide ? geometry.axis[kW].read_stride : 0};
  Terms terms[2 * kColumns][Depth];
  for (int n = 0; n < 2 * kColumns; ++n) {
    const Index at = rows[n / kColumns] + columns[n % kColumns];
    for (int p = 0; p < Depth; ++p) terms[n][p] = Terms::load(grad + as_signed(planes[p] + at));
  }
  for (int n = 0; n < 2 * kColumns; ++n) {
    const bool is_inside = (is_tall || n < kColumns) && (is_wide || n % kColumns == 0);
    for (int p = 0; p < Depth; ++p) sums[p].add(is_inside ? terms[n][p] : Terms{});
  }
}

// Sums the windows of grad that were copied from Width neighbours, in Depth planes at a time. The
// neighbours are channels; or with Fold = 2, the columns of a row that was exactly doubled. There
// are no atomics. A plane past the end repeats the last one.
template <typename T, int Width, int Fold, int Depth, typename Index>
__global__ void __launch_bounds__(256, 4)
    nearest_sum(const T* __restrict__ grad, T* __restrict__ dx,
                const __grid_constant__ Geometry<Index> geometry, Counts<Index> counts) {
  if (thread_x() >= counts.x) return;
  const auto& axes = geometry.axis;
  auto [rest, packed] = axes[kPacked].written.divide(thread_x() * Width);
  Index from = packed * Fold * axes[kPacked].read_stride, to = packed * axes[kPacked].write_stride;
  Index window[kDeep];
#pragma unroll
  for (int a = kW; a <= kD; ++a) {
    const auto [quotient, i] = axes[a].written.divide(rest);
    const Index first = first_copy(geometry, axes[a], i);
    window[a] = first_copy<Index>(geometry, axes[a], i + 1) - first;
    from += first * axes[a].read_stride;
    to += i * axes[a].write_stride;
    rest = quotient;
  }
#pragma unroll 1
  for (Index z = thread_z(); z < counts.z; z += threads_z()) {
#pragma unroll 1
    for (Index y = thread_y(); y < counts.y; y += threads_y()) {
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
            add_corner<Fold>(sums, grad, planes_from, corner, geometry, h + 1 < window[kH],
                             w + 1 < window[kW]);
          }
        }
      }
      for (int p = 0; p < Depth; ++p) sums[p].store(dx + as_signed(planes_to[p]));
    }
  }
}
