#include "../include/fast_division.cuh"
#include "../include/word.cuh"

template <typename Index>
struct Axis {
  Divider<Index> extent;
  Index x_stride, out_stride;
};

template <typename Index>
struct Axes {
  Index count, rank;
  Axis<Index> axis[16];
};

template <int Bytes>
__global__ void copy_words(const Word<Bytes>* x, Word<Bytes>* out,
                           const __grid_constant__ Axes<uint64> axes) {
  for (uint64 i = uint64{blockIdx.x} * blockDim.x + threadIdx.x; i < axes.count;
       i += uint64{gridDim.x} * blockDim.x) {
    uint64 rest = i, from = 0, to = 0;
    for (int a = 0; a < axes.rank; ++a) {
      const auto [quotient, remainder] = axes.axis[a].extent.divide(rest);
      from += remainder * axes.axis[a].x_stride;
      to += remainder * axes.axis[a].out_stride;
      rest = quotient;
    }
    out[static_cast<long long>(to)] = x[static_cast<long long>(from)];
  }
}
