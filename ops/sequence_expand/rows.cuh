// What the forward and gradient kernels share. plan.py packs the struct and builds the table.
#pragma once

#include "../include/pack.cuh"
#include "../include/search.cuh"
#include "../strided_copy/axes.cuh"

constexpr int kMaxRank = 32;

// Strides and offsets are in bytes.
struct Rows {
  int64 count, words, sequences, shift;
  Offsets<int64> start, stride;
  Axes<uint64, kMaxRank> axes;  // those inside a row
};

// A sequence's rows in the tensor that is written, and in the one that is read.
struct Sequence {
  int64 first_written, written, first_read, read;
};

// The table holds each sequence's first written row, then its first read row, each list ending in a
// total. Then comes the sequence of every 2^shift-th written row, which leaves little to search.
__device__ __forceinline__ Sequence sequence_of(int64 row, const int64* table, const Rows& rows) {
  const int64 *written = table, *read = written + rows.sequences + 1;
  const int64* hint = read + rows.sequences + 1 + (row >> rows.shift);
  const int64 low = hint[0];
  const int64 s =
      low + last_at_most(row, hint[1] - low + 1, [&](int64 n) { return written[low + n]; });
  return {written[s], written[s + 1] - written[s], read[s], read[s + 1] - read[s]};
}
