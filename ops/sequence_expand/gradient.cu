#include "rows.cuh"

// Each word of dx has one owner, which adds up its copies in order.
template <typename T, int Width>
__global__ void sum_copies(const char* __restrict__ grad, char* __restrict__ dx,
                           const int64* __restrict__ table, const __grid_constant__ Rows rows,
                           int64 sequence_count) {
  const Sequences sequences{table, sequence_count};
  const Words words(rows);
  for (int64 row = thread_y(); row < rows.count; row += threads_y()) {
    const int64 s = last_at_most(row, sequences.count, [&](int64 s) { return sequences.x_row(s); });
    const int64 end = sequences.out_row(s + 1), length = sequences.length(s);
    Sums<T, Width> sums[kWords] = {};
#pragma unroll 1
    for (int64 copy = sequences.out_row(s) + row - sequences.x_row(s); copy < end; copy += length) {
      const char* source = grad + rows.start.from + copy * rows.stride.from;
      for (int i = 0; i < kWords; ++i) {
        sums[i].add(
            Pack<T, Width>::load(reinterpret_cast<const T*>(source + as_signed(words.at[i].from))));
      }
    }
    char* target = dx + rows.start.to + row * rows.stride.to;
    for (int i = 0; i < kWords; ++i) {
      if (i < words.inside) sums[i].store(reinterpret_cast<T*>(target + words.at[i].to));
    }
  }
}
