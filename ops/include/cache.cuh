// Hints to the L2 cache. They change no result.
#pragma once

// Besides hiding latency, this suits a sector that is about to be written in part. The cache would
// otherwise fetch the rest only as it evicts the sector, which is slower.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// A streaming store leaves the cache to an input that is read again.
template <typename T>
__device__ __forceinline__ void store(char* address, T value, bool streaming) {
  if (streaming) {
    __stcs(reinterpret_cast<T*>(address), value);
  } else {
    *reinterpret_cast<T*>(address) = value;
  }
}
