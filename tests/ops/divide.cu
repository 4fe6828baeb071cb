#include "../../ops/include/fast_division.cuh"

template <typename Index>
__global__ void divide(const Index* numerators, Index* out, Divider<Index> by) {
  const auto [quotient, remainder] = by.divide(numerators[threadIdx.x]);
  out[2 * threadIdx.x] = quotient;
  out[2 * threadIdx.x + 1] = remainder;
}
