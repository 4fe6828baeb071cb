// Products of half-precision matrices by wgmma. Each option takes out one piece of their ordering.
#include <cuda_fp16.h>

constexpr int kRows = 64, kColumns = 8, kDepth = 16;  // of one wgmma

// Blocks of 8 rows by 8 halves, with no swizzle.
template <int kLines>
struct alignas(128) Tile {
  __half blocks[kLines / 8][2][8][8];

  // From a row-major matrix with `depth` columns, and zero outside it.
  __device__ void fill(const __half* matrix, int lines, int depth, int left) {
    for (int i = threadIdx.x; i < kLines * kDepth; i += blockDim.x) {
      const int line = i / kDepth, k = i % kDepth;
      const bool inside = line < lines && left + k < depth;
      blocks[line / 8][k / 8][line % 8][k % 8] =
          inside ? matrix[line * depth + left + k] : __half();
    }
  }

  __device__ unsigned long long descriptor() const {
    constexpr unsigned long long kLeading = 128 >> 4, kStride = 256 >> 4;
    return (__cvta_generic_to_shared(this) & 0x3ffff) >> 4 | kLeading << 16 | kStride << 32;
  }
};

#define RUN(instruction) asm volatile(instruction ";" ::: "memory")

// Keeps the compiler from moving work on the sums across a fence or a wait.
__device__ void pin(float (&sums)[4]) {
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

__device__ void publish_tiles() {
#ifndef NO_PROXY_FENCE
  RUN("fence.proxy.async");
#endif
  __syncthreads();
}

__device__ void store(float* out, const float (&sums)[4], int rows, int columns) {
  for (int i = 0; i < 4; ++i) {
    const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 * 8;
    const int column = threadIdx.x % 4 * 2 + i % 2;
    if (row < rows && column < columns) out[row * columns + column] = sums[i];
  }
}

// out = a b^T. Each tile is filled while the product of the one before is in flight.
extern "C" __global__ void multiply_in_stages(const __half* a, const __half* b, float* out,
                                              int rows, int columns, int depth) {
  __shared__ Tile<kRows> a_tiles[2];
  __shared__ Tile<kColumns> b_tiles[2];
  float sums[4] = {};
  for (int left = 0, stage = 0; left < depth; left += kDepth, stage ^= 1) {
    a_tiles[stage].fill(a, rows, depth, left);
    b_tiles[stage].fill(b, columns, depth, left);
    publish_tiles();
    pin(sums);
#ifndef NO_FENCE
    RUN("wgmma.fence.sync.aligned");
#endif
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "l"(a_tiles[stage].descriptor()), "l"(b_tiles[stage].descriptor()));
    RUN("wgmma.commit_group.sync.aligned");
#ifdef TOO_DEEP
    RUN("wgmma.wait_group.sync.aligned 2");
#else
    RUN("wgmma.wait_group.sync.aligned 1");
#endif
  }
#ifndef NO_LAST_WAIT
  RUN("wgmma.wait_group.sync.aligned 0");
#endif
  pin(sums);
  store(out, sums, rows, columns);
}

__device__ unsigned load_pair(const __half* a, int row, int k, int rows, int depth) {
  auto load = [&](int k) { return row < rows && k < depth ? a[row * depth + k] : __half(); };
  return __half_as_ushort(load(k)) | __half_as_ushort(load(k + 1)) << 16;
}

// The same with A in registers.
extern "C" __global__ void multiply_from_registers(const __half* a, const __half* b, float* out,
                                                   int rows, int columns, int depth) {
  __shared__ Tile<kColumns> b_tiles[3];
  float sums[4] = {};
#pragma unroll 1
  for (int left = 0, stage = 0; left < depth; left += kDepth, stage = (stage + 1) % 3) {
    b_tiles[stage].fill(b, columns, depth, left);
    publish_tiles();
#ifndef NO_WAIT_FOR_A
    RUN("wgmma.wait_group.sync.aligned 0");
#endif
    const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, k = left + threadIdx.x % 4 * 2;
    unsigned pairs[4];
    for (int i = 0; i < 4; ++i)
      pairs[i] = load_pair(a, row + i % 2 * 8, k + i / 2 * 8, rows, depth);
#ifdef ONE_FENCE
    if (left == 0)
#endif
      RUN("wgmma.fence.sync.aligned");
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]),
          "l"(b_tiles[stage].descriptor()));
    RUN("wgmma.commit_group.sync.aligned");
    RUN("wgmma.wait_group.sync.aligned 1");
  }
  RUN("wgmma.wait_group.sync.aligned 0");
  pin(sums);
  store(out, sums, rows, columns);
}
