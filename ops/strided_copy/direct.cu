// The copy that takes any layout: each word goes straight from x to out, in the order of the axes.
#include "../include/cache.cuh"
#include "../include/word.cuh"
#include "axes.cuh"

enum Hint { kPlain, kStream, kPrefetch };

template <typename Index>
struct Direct {
  Index count;           // of words
  Offsets<Index> start;  // this and the strides are in bytes
  Axes<Index, 32> axes;
};

// Without __restrict__, all the loads must come before the first store, and so are in flight at
// once.
template <int Bytes, int Words, Hint How, typename Index>
__global__ void copy_direct(const char* x, char* out, const __grid_constant__ Direct<Index> plan) {
  const Index first = Index{blockIdx.x} * blockDim.x * Words + threadIdx.x;
  Index index[Words];
  Offsets<Index> at[Words];
  Word<Bytes> words[Words];
  for (int i = 0; i < Words; ++i) index[i] = min(first + i * blockDim.x, plan.count - 1);
  plan.axes.locate(index, at);
  for (int i = 0; i < Words; ++i) {
    words[i] = *reinterpret_cast<const Word<Bytes>*>(x + as_signed(plan.start.from + at[i].from));
  }
  if constexpr (How == kPrefetch) {
    for (int i = 0; i < Words; ++i) prefetch(out + as_signed(plan.start.to + at[i].to));
  }
  for (int i = 0; i < Words && first + i * blockDim.x < plan.count; ++i) {
    store(out + as_signed(plan.start.to + at[i].to), words[i], How == kStream);
  }
}
