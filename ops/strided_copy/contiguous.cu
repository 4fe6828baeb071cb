// A small copy of one run of words. Its time is mostly the kernel's start, so this one is short.
#include "../include/word.cuh"

constexpr unsigned kThreads = 128;

struct Contiguous {
  unsigned count;  // of words
};

template <int Bytes, int Words>
__global__ void copy_contiguous(const Word<Bytes>* x, Word<Bytes>* out, Contiguous plan) {
  const unsigned first = blockIdx.x * kThreads * Words + threadIdx.x;
  x += first, out += first;
  Word<Bytes> words[Words];
  for (int i = 0; i < Words; ++i) {
    if (first + i * kThreads < plan.count) words[i] = x[i * kThreads];
  }
  for (int i = 0; i < Words; ++i) {
    if (first + i * kThreads < plan.count) out[i * kThreads] = words[i];
  }
}
