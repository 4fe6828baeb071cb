// The copy that takes any layout: each word goes straight from x to out, in out's order.
#include "../include/word.cuh"
#include "axes.cuh"

template <typename Index>
struct Direct {
  Index count;           // of words
  Offsets<Index> start;  // this and the strides are in bytes
  Axes<Index, 32> axes;
};

template <int Bytes, typename Index>
__global__ void copy_direct(const char* x, char* out, const __grid_constant__ Direct<Index> plan) {
  constexpr int kWordsPerThread = Bytes < 4 ? 4 : 16 / Bytes;  // more in flight is slower
  const Index first = Index{blockIdx.x} * blockDim.x * kWordsPerThread + threadIdx.x;
  Index index[kWordsPerThread];
  Offsets<Index> at[kWordsPerThread];
  Word<Bytes> words[kWordsPerThread];
  for (int i = 0; i < kWordsPerThread; ++i) index[i] = min(first + i * blockDim.x, plan.count - 1);
  plan.axes.locate(index, at);
  for (int i = 0; i < kWordsPerThread; ++i) {
    words[i] = *reinterpret_cast<const Word<Bytes>*>(x + as_signed(plan.start.from + at[i].from));
  }
  for (int i = 0; i < kWordsPerThread && first + i * blockDim.x < plan.count; ++i) {
    *reinterpret_cast<Word<Bytes>*>(out + as_signed(plan.start.to + at[i].to)) = words[i];
  }
}
