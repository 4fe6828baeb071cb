// Turns a flat index into a pair of offsets. axes.py packs the struct.
#pragma once

#include "../include/fast_division.cuh"

constexpr int kChunk = 16, kSector = 32;

// Offsets and strides are two's complement, so their sums may wrap on the way.
template <typename Index>
struct Offsets {
  Index from, to;
};

// An index moves by the innermost stride, and by a correction each time that an axis wraps round.
// So no remainder is needed, and the outermost axis runs on past its extent.
template <typename Index, int MaxRank>
struct Axes {
  Index wraps;  // the rank less one
  Offsets<Index> stride;
  struct {
    Divider<Index> extent;
    Offsets<Index> correction;
  } axis[MaxRank - 1];

  template <int N>
  __device__ __forceinline__ void locate(Index (&index)[N], Offsets<Index> (&at)[N]) const {
    for (int i = 0; i < N; ++i) at[i] = {index[i] * stride.from, index[i] * stride.to};
#pragma unroll 1
    for (uint32 a = 0; a < wraps; ++a) {
      for (int i = 0; i < N; ++i) {
        index[i] = axis[a].extent.quotient(index[i]);
        at[i].from += index[i] * axis[a].correction.from;
        at[i].to += index[i] * axis[a].correction.to;
      }
    }
  }

  __device__ __forceinline__ Offsets<Index> locate(Index index) const {
    Index indices[] = {index};
    Offsets<Index> at[1];
    locate(indices, at);
    return at[0];
  }
};

__device__ __forceinline__ int as_signed(uint32 offset) { return offset; }
__device__ __forceinline__ long long as_signed(uint64 offset) { return offset; }
