// What the forward and gradient kernels share. plan.py packs the struct and builds the table.
//
// Grid y runs over the rows that are written, and x over the words of a row. A thread takes several
// words of one row, to pay for finding its sequence.
#pragma once

#include "../include/pack.cuh"
#include "../include/search.cuh"
#include "../strided_copy/axes.cuh"

constexpr int kWords = 4;
constexpr int kMaxRank = 32;

// Sequence s is rows x_row(s) to x_row(s + 1) of x. Its copies start at row out_row(s).
struct Sequences {
  const int64* table;
  int64 count;

  __device__ __forceinline__ int64 x_row(int64 s) const { return table[s]; }
  __device__ __forceinline__ int64 out_row(int64 s) const { return table[count + 1 + s]; }
  __device__ __forceinline__ int64 length(int64 s) const { return x_row(s + 1) - x_row(s); }
};

// Strides and offsets are in bytes.
struct Rows {
  int64 count, words;
  Offsets<int64> start, stride;
  Axes<uint64, kMaxRank> axes;  // those inside a row
};

// This thread's words. Those past the end of the row repeat its last, and must not be written.
struct Words {
  int inside;
  Offsets<uint64> at[kWords];

  __device__ __forceinline__ explicit Words(const Rows& rows) : inside(0) {
    const int64 first = int64{blockIdx.x} * blockDim.x * kWords + threadIdx.x;
    uint64 index[kWords];
    for (int i = 0; i < kWords; ++i) {
      inside += first + i * blockDim.x < rows.words;
      index[i] = min(first + i * blockDim.x, rows.words - 1);
    }
    rows.axes.locate(index, at);
  }
};
