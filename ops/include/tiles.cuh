// A block's share of a table of lines and columns. launching.py plans it.
//
// A tile has blockDim.x columns and `height` lines. Finding a line is dear, so the block does that
// once, a thread to a line, and shares the result. A thread then moves Depth lines at a time.
#pragma once

#include "fast_division.cuh"

struct Tiles {
  Divider<uint32> across;  // tiles side by side
  uint32 height;           // share * blockDim.y
  uint32 share;            // the lines that a thread takes; a multiple of Depth

  template <typename Index>
  __device__ __forceinline__ Index first_column() const {
    return Index{across.divide(blockIdx.x).remainder} * blockDim.x;
  }

  template <typename Index>
  __device__ __forceinline__ Index first_line() const {
    return Index{across.quotient(blockIdx.x)} * height;
  }
};

__device__ __forceinline__ uint32 thread_in_block() {
  return threadIdx.y * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ uint32 threads_in_block() { return blockDim.y * blockDim.x; }
