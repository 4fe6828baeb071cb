// Loops that never end if `zero` is 0, and slow ones that do end.
#include "common.cuh"

#define LOOP(name) KERNEL name(const int* x, volatile int* out, int count, int zero)

LOOP(never_steps) {
  for (int i = threadIdx.x; i < count; i += zero) out[i] = x[i];
}

LOOP(wraps_round) {
  for (unsigned short i = 0; i < count; ++i) out[global_index()] = x[i * zero];
}

LOOP(waits_for_nobody) {
  while (out[0] == zero) __threadfence();
}

LOOP(halves_to_nothing) {
  for (int stride = count; stride >= zero; stride /= 2) __syncthreads();
  out[global_index()] = 1;
}

LOOP(keeps_counting) {
  while (out[1] == zero) out[0] += 1;
}

LOOP(compares_all_pairs) {
  int smaller = 0;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < count; ++j) smaller += x[j] < x[i];
  }
  *out = smaller;
}

// The other threads keep coming back to the same state while one counts.
LOOP(follows_a_counter) {
  for (int left = threadIdx.x ? 0 : count; __syncthreads_or(left); left -= left > 0) continue;
  out[global_index()] = 1;
}

LOOP(waits_for_a_slow_block) {
  int sum = 1;
  if (blockIdx.x + 1 < gridDim.x) {
    while (out[0] == zero) continue;
  } else {
    for (int i = 0; i < count; ++i) sum += out[1];
    out[0] = sum;
  }
}
