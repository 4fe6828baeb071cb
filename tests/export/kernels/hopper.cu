// Kernels for sm_90a. With -DNEGATE each gets its sign wrong.
#include <stdint.h>

#ifdef NEGATE
constexpr float kSign = -1;
#else
constexpr float kSign = 1;
#endif

struct alignas(64) TensorMap {
  char bytes[128];
};

struct Problem {
  float* out;
  TensorMap x;
};

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// Right only in a cluster of two.
__global__ void times_cluster_size(const float* x, float* out) {
  unsigned blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  out[blockIdx.x] = kSign * blocks * x[blockIdx.x];
}

// One thread doubles four floats.
__global__ void twice_by_tma(const __grid_constant__ Problem problem) {
  __shared__ alignas(128) float tile[4];
  __shared__ uint64_t full;
  asm volatile(
      "{ .reg .pred done;"
      "  mbarrier.init.shared.b64 [%0], 1;"
      "  fence.proxy.async;"
      "  mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;"
      "  cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
      "      [%1], [%2, {%3}], [%0];"
      "  WAIT: mbarrier.try_wait.parity.shared.b64 done, [%0], 0;"
      "  @!done bra WAIT; }" ::"r"(shared_address(&full)),
      "r"(shared_address(tile)), "l"(&problem.x), "r"(0)
      : "memory");
  for (int i = 0; i < 4; ++i) problem.out[i] = kSign * 2 * tile[i];
}

// A warpgroup doubles four floats, as the product of a matrix of twos and a row that holds them.
__global__ void twice_by_wgmma(const float* x, float* out) {
  __shared__ alignas(128) float b[64];
  const int t = threadIdx.x;
  if (t < 64) b[t] = t < 16 && t % 4 == 0 ? x[t / 4] : 0;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  const uint64_t descriptor = (shared_address(b) & 0x3ffff) >> 4 | 8ull << 16 | 8ull << 32;
  const unsigned two = __float_as_uint(2);
  float d[4] = {};
  asm volatile(
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5,"
      "    1, 1, 1;"
      "wgmma.commit_group.sync.aligned;"
      "wgmma.wait_group.sync.aligned 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(two), "l"(descriptor)
      : "memory");
  if (t < 2) out[2 * t] = kSign * d[0], out[2 * t + 1] = kSign * d[1];
}
