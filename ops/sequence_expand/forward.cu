#include "rows.cuh"

// A thread takes Words words of a row, to pay for finding its sequence. Without __restrict__,
// all the loads must come before the first store, and so are in flight at once.
template <int Bytes, int Words>
__global__ void expand_rows(const char* x, char* out, const int64* table,
                            const __grid_constant__ Rows rows) {
  const int64 first = int64{blockIdx.x} * blockDim.x * Words + threadIdx.x;
  uint64 index[Words];
  Offsets<uint64> at[Words];
  for (int i = 0; i < Words; ++i) index[i] = min(first + i * blockDim.x, rows.words - 1);
  rows.axes.locate(index, at);
#pragma unroll 1
  for (int64 row = thread_y(); row < rows.count; row += threads_y()) {
    const Sequence sequence = sequence_of(row, table, rows);
    const int64 x_row = sequence.first_read + (row - sequence.first_written) % sequence.read;
    const char* source = x + rows.start.from + x_row * rows.stride.from;
    char* target = out + rows.start.to + row * rows.stride.to;
    Word<Bytes> held[Words];
    for (int i = 0; i < Words; ++i) {
      held[i] = *reinterpret_cast<const Word<Bytes>*>(source + as_signed(at[i].from));
    }
    // A word past the end of the row repeats the last one.
    for (int i = 0; i < Words; ++i) *reinterpret_cast<Word<Bytes>*>(target + at[i].to) = held[i];
  }
}
