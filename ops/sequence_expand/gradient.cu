#include "rows.cuh"

// A thread owns Width neighbouring elements of dx, and adds up their copies in order, Batch at a
// time. Grid x runs over the words of a row, and y over the rows.
template <typename T, int Width, int Batch>
__global__ void sum_copies(const char* __restrict__ grad, char* __restrict__ dx,
                           const int64* __restrict__ table, const __grid_constant__ Rows rows) {
  if (thread_x() >= rows.words) return;
  const Offsets<uint64> at = rows.axes.locate(thread_x());
#pragma unroll 1
  for (int64 row = thread_y(); row < rows.count; row += threads_y()) {
    const Sequence sequence = sequence_of(row, table, rows);
    const int64 first = sequence.first_read + row - sequence.first_written;
    const int64 pitch = sequence.written * rows.stride.from;
    const char* source = grad + rows.start.from + as_signed(at.from) + first * rows.stride.from;
    Sums<T, Width> sums = {};
#pragma unroll 1
    for (int64 left = sequence.read; left > 0;) {
      Pack<T, Width> terms[Batch] = {};
      for (int i = 0; i < Batch; ++i, left -= sequence.written, source += pitch) {
        if (left > 0) terms[i] = Pack<T, Width>::load(reinterpret_cast<const T*>(source));
      }
      for (int i = 0; i < Batch; ++i) sums.add(terms[i]);
    }
    sums.store(reinterpret_cast<T*>(dx + rows.start.to + at.to + row * rows.stride.to));
  }
}
