// A program for Hopper as the CUDA programming guide writes one, with libcu++ and cooperative
// groups.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstdio>
#include <cuda/barrier>
#include <cuda/ptx>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

constexpr int SIDE = 8, TILE = SIDE * SIDE, BLOCKS = 4;
int failures = 0;

#define EXPECT(condition) \
  if (!(condition)) failures += printf("line %d: not %s\n", __LINE__, #condition) > 0

// Each block adds the next one's tile in its cluster, and its own part of `bias`, to its own tile.
__global__ void add_neighbour(const __grid_constant__ CUtensorMap map, const int* bias) {
  __shared__ alignas(128) int tile[TILE], added[TILE];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier barrier;
  cg::cluster_group cluster = cg::this_cluster();
  int corner[] = {0, int(blockIdx.x) * SIDE};
  if (threadIdx.x == 0) init(&barrier, TILE);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), added, bias + blockIdx.x * TILE,
                     cuda::aligned_size_t<16>(sizeof(added)), barrier);
  if (threadIdx.x == 0) {
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner,
                              cuda::device::barrier_native_handle(barrier));
    barrier.wait(cuda::device::barrier_arrive_tx(barrier, 1, sizeof(tile)));
  } else {
    barrier.arrive_and_wait();
  }
  cluster.sync();
  int next = (cluster.block_rank() + 1) % cluster.num_blocks();
  int neighbours = cluster.map_shared_rank(tile, next)[threadIdx.x];
  cluster.sync();
  tile[threadIdx.x] += neighbours + added[threadIdx.x];
  ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  if (threadIdx.x == 0) {
    ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, corner, tile);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}

__global__ void __cluster_dims__(2) in_pairs() {}
__global__ void in_any_cluster() {}

template <class Function>
CUresult encode(Function function, CUtensorMap* map, int* matrix, cuuint32_t box_width) {
  cuuint64_t extents[] = {SIDE, BLOCKS * SIDE}, stride = SIDE * sizeof(int);
  cuuint32_t box[] = {box_width, SIDE}, steps[] = {1, 1};
  return function(map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extents, &stride, box, steps,
                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                  CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

struct Config : cudaLaunchConfig_t {
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  Config(unsigned blocks, unsigned in_a_cluster)
      : cudaLaunchConfig_t{blocks, TILE, 0, 0, &cluster, 1} {
    cluster.val.clusterDim = {in_a_cluster, 1, 1};
  }
};

template <class Kernel, class... Arguments>
cudaError_t launch(const Config& config, Kernel kernel, Arguments... arguments) {
  cudaLaunchKernelEx(&config, kernel, arguments...);
  return cudaGetLastError();
}

int main() {
  int values[BLOCKS * TILE], *matrix, *bias;
  for (int i = 0; i < BLOCKS * TILE; ++i) values[i] = i;
  for (int** buffer : {&matrix, &bias}) {
    cudaMalloc(buffer, sizeof(values));
    cudaMemcpy(*buffer, values, sizeof(values), cudaMemcpyHostToDevice);
  }

  PFN_cuTensorMapEncodeTiled_v12000 looked_up;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&looked_up, 12000, 0);
  CUtensorMap map;
  EXPECT(encode(looked_up, &map, matrix, 3) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(encode(looked_up, &map, matrix + 1, SIDE) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(encode(cuTensorMapEncodeTiled, &map, bias, SIDE) == CUDA_SUCCESS);
  EXPECT(cuTensorMapReplaceAddress(&map, matrix) == CUDA_SUCCESS);
  EXPECT(launch({BLOCKS, 2}, add_neighbour, map, bias) == cudaSuccess);
  cudaMemcpy(values, matrix, sizeof(values), cudaMemcpyDeviceToHost);
  for (int i = 0; i < BLOCKS * TILE; ++i) EXPECT(values[i] == 2 * i + (i ^ TILE));

  EXPECT(!cuMemsetD32Async(CUdeviceptr(matrix), 0x01020304, 3, 0));
  EXPECT(!cuMemsetD16Async(CUdeviceptr(matrix), 0x0506, 3, 0));
  cudaMemcpy(values, matrix, 4 * sizeof(int), cudaMemcpyDeviceToHost);
  EXPECT(values[1] == 0x01020506 && values[2] == 0x01020304 && values[3] == 6 + (3 ^ TILE));

  in_pairs<<<4, 1>>>();
  EXPECT(cudaGetLastError() == cudaSuccess);
  in_pairs<<<3, 1>>>();
  EXPECT(cudaGetLastError() == cudaErrorInvalidClusterSize);
  EXPECT(launch({4, 4}, in_pairs) == cudaErrorInvalidClusterSize);
  EXPECT(launch({4, 3}, in_any_cluster) == cudaErrorInvalidClusterSize);
  EXPECT(launch({16, 16}, in_any_cluster) == cudaErrorInvalidClusterSize);
  int count = 0;
  Config config(16, 2);
  cudaOccupancyMaxPotentialClusterSize(&count, in_any_cluster, &config);
  EXPECT(count == 8);
  EXPECT(!cudaOccupancyMaxActiveClusters(&count, in_any_cluster, &config) && count > 0);
  cudaFuncSetAttribute(in_any_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  EXPECT(launch({16, 16}, in_any_cluster) == cudaSuccess);
  printf("%d failures\n", failures);
}
