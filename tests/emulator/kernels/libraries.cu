// cub and cooperative groups, in blocks of 128 threads.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>

#include "common.cuh"

namespace cg = cooperative_groups;

KERNEL cub_sum(const int* x, int* out, int faulty) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage storage;
  int sum = Reduce(storage).Sum(x[threadIdx.x]);
  if (!faulty) __syncthreads();
  sum += Reduce(storage).Sum(x[128 + threadIdx.x], 100);
  if (threadIdx.x == 0) *out = sum;
}

KERNEL cub_scan(const int* x, int* out) {
  using Scan = cub::BlockScan<int, 128>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(x[threadIdx.x], out[threadIdx.x]);
}

KERNEL cub_sort(const int* x, int* out) {
  using Sort = cub::BlockRadixSort<int, 128, 2>;
  __shared__ Sort::TempStorage storage;
  int keys[] = {x[2 * threadIdx.x], x[2 * threadIdx.x + 1]};
  Sort(storage).Sort(keys);
  for (int i = 0; i < 2; ++i) out[2 * threadIdx.x + i] = keys[i];
}

template <int SIZE>
__device__ int sum_in_tiles(int value) {
  return cg::reduce(cg::tiled_partition<SIZE>(cg::this_thread_block()), value, cg::plus<int>());
}

KERNEL group_sums(const int* x, int* out) {
  int value = x[threadIdx.x];
  out[threadIdx.x] = sum_in_tiles<8>(value);
  out[128 + threadIdx.x] = sum_in_tiles<64>(value);
  out[256 + threadIdx.x] =
      value % 2 ? cg::reduce(cg::coalesced_threads(), value, cg::plus<int>()) : 0;
}

KERNEL group_scan(const int* x, int* out) {
  auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  out[threadIdx.x] = cg::exclusive_scan(tile, cg::inclusive_scan(tile, x[threadIdx.x]));
}

KERNEL reverse_across_grid(const int* x, int* staged, int* out) {
  cg::grid_group grid = cg::this_grid();
  staged[grid.thread_rank()] = x[grid.thread_rank()];
  grid.sync();
  out[grid.thread_rank()] = staged[grid.size() - 1 - grid.thread_rank()];
}

template <class T>
using Atomic = cuda::atomic_ref<T, cuda::thread_scope_device>;

// Element 1 is written plainly, in the same word as its neighbours' atomics.
template <class T>
__device__ void add_to_each(T* out, int step) {
  if (threadIdx.x != 1) Atomic<T>(out[threadIdx.x * step]).fetch_add(1, cuda::memory_order_relaxed);
  if (global_index() == 1) out[step] = 7;
}
KERNEL add_to_int8(signed char* out, int step) { add_to_each(out, step); }
KERNEL add_to_int16(short* out, int step) { add_to_each(out, step); }

KERNEL count_in_shared_shorts(int* out, int bins) {
  __shared__ short counts[3];
  if (threadIdx.x < 3) counts[threadIdx.x] = 0;
  __syncthreads();
  Atomic<short>(counts[threadIdx.x % bins]).fetch_add(1, cuda::memory_order_relaxed);
  __syncthreads();
  if (threadIdx.x < 3) out[threadIdx.x] = counts[threadIdx.x];
}

KERNEL signal_by_small_atomic(int* out, short* flags) {
  if (blockIdx.x == 0) {
    out[0] = 7;
    Atomic<short>(flags[1]).exchange(1, cuda::memory_order_release);
  } else {
    while (!Atomic<short>(flags[1]).load(cuda::memory_order_acquire)) continue;
    out[1] = out[0];
  }
}

KERNEL barrier_object(const int* x, int* out, int faulty) {
  __shared__ int tile[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, 128);
  __syncthreads();
  int sum = 0;
  for (int round = 0; round < 3; ++round) {
    cuda::memcpy_async(cg::this_thread_block(), tile, x + 128 * round, sizeof(tile), barrier);
    barrier.arrive_and_wait();
    sum += tile[127 - threadIdx.x];
    if (!faulty) barrier.arrive_and_wait();
  }
  out[threadIdx.x] = sum;
}
