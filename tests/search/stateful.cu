__device__ unsigned next_element;

// A work queue, whose last taker may leave it ready for the next call.
template <bool RESETS>
__global__ void twice_by_queue(const float* x, float* out, unsigned n) {
  unsigned i;
  while ((i = atomicAdd(&next_element, 1)) < n) out[i] = 2 * x[i];
  if (RESETS && i == n + blockDim.x - 1) next_element = 0;
}
