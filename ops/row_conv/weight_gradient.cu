// dweight[k, d] is the sum of grad[t, d] * x[t + k, d] over every t. It is taken in two steps, in
// a fixed order, so that it needs no atomics.
#include "correlate.cuh"

constexpr int kMaxThreads = 1024;

// Grid x runs over packs of Width columns, y over groups of kRows taps, and z over parts. A part
// takes every `parts`-th tile. `partial` is (parts, taps, columns), contiguous.
template <typename T, int Width>
__global__ void __launch_bounds__(kThreads, 3)
    sum_parts(const T* __restrict__ grad, const T* __restrict__ x, Wide<T>* __restrict__ partial,
              const int64* __restrict__ offsets, Tiling tiling, Strides grad_strides,
              Strides x_strides, int64 taps, int64 parts) {
  const int64 column = thread_x() * Width;
  if (column >= tiling.columns) return;
  for (int64 part = thread_z(); part < parts; part += threads_z()) {
    for (int64 tap = thread_y() * kRows; tap < taps; tap += threads_y() * kRows) {
      Sums<T, Width> sums[kRows] = {};
      for (int64 t = part; t < tiling.tiles; t += parts) {
        const Tile tile = tiling.find(t, offsets);
        const int64 row = tile.first + tap;
        correlate<T, Width>(
            sums, {x + tile.offset(x_strides, row, column), x_strides.row, tile.length - row},
            {grad + tile.offset(grad_strides, tile.first, column), grad_strides.row,
             int64{1} << tiling.shift});
      }
      Wide<T>* target = partial + (part * taps + tap) * tiling.columns + column;
      for (int r = 0; r < kRows; ++r, target += tiling.columns) {
        if (tap + r >= taps) break;
        for (int i = 0; i < Width; ++i) target[i] = sums[r].at[i];
      }
    }
  }
}

// Grid x runs over the `count` elements of a part. The rows of a block share out the parts.
template <typename T>
__global__ void add_parts(const Wide<T>* __restrict__ partial, T* __restrict__ dweight,
                          Strides strides, Divider<uint64> columns, int64 count, int64 parts) {
  __shared__ Wide<T> shares[kMaxThreads];
  const int64 element = thread_x();
  Wide<T> sum = 0;
  if (element < count) {
    for (int64 part = threadIdx.y; part < parts; part += blockDim.y)
      sum += partial[part * count + element];
  }
  shares[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (element >= count || threadIdx.y > 0) return;
  for (int y = 1; y < blockDim.y; ++y) sum += shares[y * blockDim.x + threadIdx.x];
  const auto [tap, column] = columns.divide(element);
  dweight[int64(tap) * strides.row + int64(column) * strides.column] = static_cast<T>(sum);
}
