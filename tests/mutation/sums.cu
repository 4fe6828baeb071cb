#include <place.cuh>

namespace {
__device__ float term(const float* x, long long i, long long stride) {
  return x[offset(i, stride)];
}
}  // namespace

extern "C" __global__ void total(const float* x, float* out, int n, long long stride) {
  if (threadIdx.x == 0) *out = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(out, term(x, i, stride));
}

extern "C" __global__ void never_launched(float* out, int n) { out[n - 1] = 0; }
