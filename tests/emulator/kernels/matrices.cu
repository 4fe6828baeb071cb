// One warp multiplies a 16 x K matrix by the transpose of an 8 x K one, and adds `d`.
#include <cuda_bf16.h>
#include <mma.h>

#include <cuda/std/type_traits>

#include "common.cuh"

// Each row is 32 bytes: 16 halves or 8 tf32 numbers.
__device__ void load_fragments(const uint4* a, const uint4* b, unsigned (&r)[6]) {
  __shared__ uint4 tile[48];
  int lane = threadIdx.x;
  tile[lane] = a[lane];
  if (lane < 16) tile[32 + lane] = b[lane];
  __syncwarp();
  unsigned a_row = __cvta_generic_to_shared(tile + lane % 16 * 2 + lane / 16);
  unsigned b_row = __cvta_generic_to_shared(tile + 32 + lane % 8 * 2 + lane / 8);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(a_row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(r[4]), "=r"(r[5])
               : "r"(b_row));
}

#define MULTIPLY(name, form)                                                          \
  KERNEL name(const uint4* a, const uint4* b, float* d) {                             \
    unsigned r[6];                                                                    \
    load_fragments(a, b, r);                                                          \
    float* c = d + 2 * threadIdx.x;                                                   \
    asm volatile("mma.sync.aligned." form                                             \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[64]), "+f"(c[65])                   \
                 : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5])); \
  }

MULTIPLY(multiply_float16, "m16n8k16.row.col.f32.f16.f16.f32")
MULTIPLY(multiply_bfloat16, "m16n8k16.row.col.f32.bf16.bf16.f32")
MULTIPLY(multiply_float32, "m16n8k8.row.col.f32.tf32.tf32.f32")

KERNEL transpose(const uint4* x, unsigned* out) {
  __shared__ uint4 tile[8];
  if (threadIdx.x < 8) tile[threadIdx.x] = x[threadIdx.x];
  __syncwarp();
  unsigned row = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
               : "=r"(out[threadIdx.x])
               : "r"(row));
}

namespace wmma = nvcuda::wmma;

// d = a b + d, with the factors in the given order and `d` read by rows and written by columns.
template <int M, int N, int K, class Factor, class Order, class Stored, class Sum>
__device__ void multiply_fragments(const Stored* a, const Stored* b, Sum* d) {
  constexpr bool BY_ROWS = cuda::std::is_same_v<Order, wmma::row_major>;
  wmma::fragment<wmma::matrix_a, M, N, K, Factor, Order> left;
  wmma::fragment<wmma::matrix_b, M, N, K, Factor, Order> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  wmma::load_matrix_sync(left, a, BY_ROWS ? K : M);
  wmma::load_matrix_sync(right, b, BY_ROWS ? N : K);
  wmma::load_matrix_sync(sum, d, N, wmma::mem_row_major);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(d, sum, M, wmma::mem_col_major);
}

#define WMMA(name, Stored, Sum, ...)                      \
  KERNEL name(const Stored* a, const Stored* b, Sum* d) { \
    multiply_fragments<__VA_ARGS__>(a, b, d);             \
  }

WMMA(wmma_float16, half, half, 16, 16, 16, half, wmma::row_major)
WMMA(wmma_bfloat16, __nv_bfloat16, float, 32, 8, 16, __nv_bfloat16, wmma::col_major)
WMMA(wmma_float32, float, float, 16, 16, 8, wmma::precision::tf32, wmma::row_major)
WMMA(wmma_int8, signed char, int, 8, 32, 16, signed char, wmma::row_major)
WMMA(wmma_float64, double, double, 8, 8, 4, double, wmma::col_major)

KERNEL fill_fragment(float* out, int offset, int stride, int lanes, int offset_per_lane) {
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> ones;
  wmma::fill_fragment(ones, 1);
  float* corner = out + offset + threadIdx.x * offset_per_lane;
  if (threadIdx.x < lanes) wmma::store_matrix_sync(corner, ones, stride, wmma::mem_row_major);
}

KERNEL count_in_bfloat16(__nv_bfloat16* out) {
  atomicAdd(out, __nv_bfloat16(1));
  atomicAdd(reinterpret_cast<__nv_bfloat162*>(out) + 1, __floats2bfloat162_rn(1, 2));
}
