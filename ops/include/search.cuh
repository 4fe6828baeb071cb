// Finds which of a ragged batch's sequences holds a position.
#pragma once

#include "grid.cuh"

// The last of 0 to count - 1 whose key is at most `value`. Keys never fall, and key(0) <= value.
template <typename Key>
__device__ __forceinline__ int64 last_at_most(int64 value, int64 count, Key key) {
  int64 found = 0;
#pragma unroll 1
  for (int64 left = count; left > 1; left -= left >> 1) {
    if (key(found + (left >> 1)) <= value) found += left >> 1;
  }
  return found;
}
