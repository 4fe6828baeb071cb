#include "rows.cuh"

template <int Bytes>
__global__ void expand_rows(const char* __restrict__ x, char* __restrict__ out,
                            const int64* __restrict__ table, const __grid_constant__ Rows rows,
                            int64 sequence_count) {
  const Sequences sequences{table, sequence_count};
  const Words words(rows);
#pragma unroll 1
  for (int64 row = thread_y(); row < rows.count; row += threads_y()) {
    const int64 s =
        last_at_most(row, sequences.count, [&](int64 s) { return sequences.out_row(s); });
    const int64 x_row = sequences.x_row(s) + (row - sequences.out_row(s)) % sequences.length(s);
    const char* source = x + rows.start.from + x_row * rows.stride.from;
    char* target = out + rows.start.to + row * rows.stride.to;
    Word<Bytes> held[kWords];
    for (int i = 0; i < kWords; ++i) {
      held[i] = *reinterpret_cast<const Word<Bytes>*>(source + as_signed(words.at[i].from));
    }
    for (int i = 0; i < kWords; ++i) {
      if (i < words.inside) *reinterpret_cast<Word<Bytes>*>(target + words.at[i].to) = held[i];
    }
  }
}
