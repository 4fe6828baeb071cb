#include "correlate.cuh"

// Grid x runs over packs of Width columns, and y over tiles of kRows rows. `direction` is 1, or -1
// to run through each sequence from its end, which makes this the gradient with respect to x.
template <typename T, int Width>
__global__ void __launch_bounds__(kThreads, 3)
    look_ahead(const T* __restrict__ x, const T* __restrict__ weight, T* __restrict__ out,
               const int64* __restrict__ offsets, Tiling tiling, Strides x_strides,
               Strides weight_strides, Strides out_strides, int64 taps, int direction) {
  const int64 column = thread_x() * Width;
  if (column >= tiling.columns) return;
  for (int64 t = thread_y(); t < tiling.tiles; t += threads_y()) {
    const Tile tile = tiling.find(t, offsets);
    const int64 left = tile.length - tile.first;
    const int64 row = direction > 0 ? tile.first : left - 1;
    Sums<T, Width> sums[kRows] = {};
    correlate<T, Width>(sums,
                        {x + tile.offset(x_strides, row, column), direction * x_strides.row, left},
                        {weight + column * weight_strides.column, weight_strides.row, taps});
    char* target = reinterpret_cast<char*>(out + tile.offset(out_strides, row, column));
    for (int r = 0; r < kRows; ++r, target += direction * out_strides.row * int64{sizeof(T)}) {
      if (r < left) sums[r].store(reinterpret_cast<T*>(target));
    }
  }
}
