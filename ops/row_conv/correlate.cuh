// What row_conv's kernels share. plan.py packs the structs.
//
// The result, dx and dweight are all one sum, taken down each column: of filter[k] * signal[r + k].
#pragma once

#include "../include/fast_division.cuh"
#include "../include/pack.cuh"
#include "../include/search.cuh"

constexpr int kThreads = 128;
constexpr int kRows = 8;  // the sums that a thread holds for each of its columns

// In elements. A ragged batch is one long image, whose stride is unused.
struct Strides {
  int64 image, row, column;
};

// Some rows of one sequence, which starts at row `start` of `image`.
struct Tile {
  int64 image, start, length, first;

  __device__ __forceinline__ int64 offset(const Strides& strides, int64 row, int64 column) const {
    return image * strides.image + (start + row) * strides.row + column * strides.column;
  }
};

// Cuts each sequence into tiles of 2^shift rows.
struct Tiling {
  int64 tiles, shift, sequences, columns;
  int64 length;  // this and `tiles_each` are for a dense batch, which has no offsets
  Divider<uint64> tiles_each;

  // In a ragged batch each sequence gets one spare tile, so that its first tile follows from its
  // offset alone. A spare tile has first >= length.
  __device__ __forceinline__ Tile find(int64 tile, const int64* offsets) const {
    if (offsets == nullptr) {
      const auto [image, within] = tiles_each.divide(tile);
      return {static_cast<int64>(image), 0, length, static_cast<int64>(within << shift)};
    }
    const auto first_tile = [&](int64 s) { return (offsets[s] >> shift) + s; };
    const int64 s = last_at_most(tile, sequences, first_tile);
    return {0, offsets[s], offsets[s + 1] - offsets[s], (tile - first_tile(s)) << shift};
  }
};

template <typename T>
struct Column {
  const T* top;
  int64 stride, length;
};

template <typename T, int Width>
__device__ __forceinline__ void load_rows(Pack<T, Width> (&rows)[kRows], const Column<T>& column,
                                          int64 first) {
  const int left = max(min(column.length - first, int64{kRows}), int64{0});
  const int64 pitch = column.stride * int64{sizeof(T)};  // in bytes, a step is one addition
  const char* row = reinterpret_cast<const char*>(column.top) + first * pitch;
#pragma unroll
  for (int r = 0; r < kRows; ++r, row += pitch) {
    if (r < left) rows[r] = Pack<T, Width>::load(reinterpret_cast<const T*>(row));
  }
}

// sums[r] += filter[k] * signal[r + k], for each k that is inside both. Terms are skipped and not
// padded, because 0 * inf is NaN.
template <typename T, int Width>
__device__ __forceinline__ void correlate(Sums<T, Width> (&sums)[kRows], Column<T> signal,
                                          Column<T> filter) {
  filter.length = min(filter.length, signal.length);
  signal.length = min(signal.length, filter.length + kRows - 1);
  Pack<T, Width> rows[kRows] = {}, later[kRows] = {}, taps[kRows] = {};
  Sums<T, Width> window[kRows];  // signal[j] is at j % kRows
  load_rows(rows, signal, 0);
  load_rows(later, signal, kRows);
  load_rows(taps, filter, 0);
  for (int r = 0; r < kRows; ++r) window[r] = Sums<T, Width>::of(rows[r]);
#pragma unroll 1
  for (int64 first = 0; first < filter.length; first += kRows) {
    if (first > 0) {
      load_rows(later, signal, first + kRows);
      load_rows(taps, filter, first);
    }
    const int taps_left = min(filter.length - first, int64{kRows});
    const int rows_left = min(signal.length - first, int64{2 * kRows});
#pragma unroll
    for (int k = 0; k < kRows; ++k) {
      if (k >= taps_left) break;
      const auto tap = Sums<T, Width>::of(taps[k]);
      for (int r = 0; r < kRows; ++r) {
        if (r + k < rows_left) sums[r].add_products(tap, window[(r + k) % kRows]);
      }
      window[k] = Sums<T, Width>::of(later[k]);
    }
  }
}
