// What the runtime returns and does. It passes on the emulator and on an H200 alike.
#include <cooperative_groups.h>

#include <cstdio>
#include <cstring>

int failures;

#define EXPECT(condition) \
  if (!(condition)) failures += printf("line %d: %s\n", __LINE__, #condition) > 0
// The call's own result is also the last error, which asking for clears.
#define RETURNS(call, name)                                                       \
  {                                                                               \
    const cudaError_t error = (call);                                             \
    if (error != name || cudaGetLastError() != name)                              \
      failures += printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)) > 0; \
  }
#define OK(call) RETURNS(call, cudaSuccess)
#define LAUNCH_RETURNS(name, ...) \
  __VA_ARGS__;                    \
  RETURNS(cudaPeekAtLastError(), name)

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int total;

__global__ void fill(int* out, int value) { out[threadIdx.x] = value + table[threadIdx.x % 4]; }
__global__ void count() { atomicAdd(&total, 1); }
__global__ void __launch_bounds__(64) bounded() {}

__global__ void with_static_shared(int* out) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  *out = tile[0];
}

__global__ void rotate(int* x) {
  const int next = x[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  x[blockIdx.x] = next;
}

void launches(int* device) {
  LAUNCH_RETURNS(cudaErrorInvalidValue, count<<<0, 1>>>());
  LAUNCH_RETURNS(cudaErrorInvalidValue, count<<<1, 1025>>>());
  LAUNCH_RETURNS(cudaErrorInvalidValue, count<<<dim3(1, 65536), 1>>>());
  LAUNCH_RETURNS(cudaErrorInvalidValue, bounded<<<1, 65>>>());
  count<<<0, 1>>>();
  bounded<<<1, 64>>>();
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);

  const auto opt_in = cudaFuncAttributeMaxDynamicSharedMemorySize;
  LAUNCH_RETURNS(cudaSuccess, with_static_shared<<<1, 1, 44 << 10>>>(device));
  LAUNCH_RETURNS(cudaErrorInvalidValue, with_static_shared<<<1, 1, (44 << 10) + 1>>>(device));
  int blocks;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_static_shared, 32, 64 << 10));
  EXPECT(blocks == 0);
  RETURNS(cudaFuncSetAttribute(with_static_shared, opt_in, 256 << 10), cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(with_static_shared, opt_in, 64 << 10));
  LAUNCH_RETURNS(cudaSuccess, with_static_shared<<<1, 1, 64 << 10>>>(device));
  OK(cudaFuncSetAttribute(with_static_shared, opt_in, 1 << 10));
  LAUNCH_RETURNS(cudaErrorInvalidValue, with_static_shared<<<1, 1, 2 << 10>>>(device));

  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, with_static_shared));
  EXPECT(attributes.sharedSizeBytes == 4096 && attributes.maxDynamicSharedSizeBytes == 1 << 10);
  OK(cudaFuncGetAttributes(&attributes, bounded));
  EXPECT(attributes.maxThreadsPerBlock == 64 && attributes.numRegs > 0);
  int grid, block;
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, count));
  EXPECT(block == 1024);
}

void cooperative_launches(int* device) {
  int host[4] = {0, 1, 2, 3}, blocks, multiprocessors;
  void* arguments[] = {&device};
  OK(cudaMemcpy(device, host, sizeof(host), cudaMemcpyHostToDevice));
  OK(cudaLaunchCooperativeKernel(rotate, 4, 1, arguments));
  cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t config = {4, 1, 0, 0, &cooperative, 1};
  OK(cudaLaunchKernelEx(&config, rotate, device));
  OK(cudaMemcpy(host, device, sizeof(host), cudaMemcpyDeviceToHost));
  EXPECT(host[0] == 2 && host[3] == 1);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, rotate, 1024, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  EXPECT(blocks == 2);
  RETURNS(cudaLaunchCooperativeKernel(rotate, 1, 1, arguments, 50000),
          cudaErrorCooperativeLaunchTooLarge);
  RETURNS(cudaLaunchCooperativeKernel(rotate, blocks * multiprocessors + 1, 1024, arguments),
          cudaErrorCooperativeLaunchTooLarge);
}

void memory(int* device) {
  int host[8] = {}, *other;
  size_t pitch;
  OK(cudaMalloc(&other, 0));
  EXPECT(!other);
  RETURNS(cudaMalloc(&other, size_t(1) << 50), cudaErrorMemoryAllocation);
  OK(cudaFree(nullptr));
  RETURNS(cudaFree(host), cudaErrorInvalidValue);
  RETURNS(cudaFree(device + 1), cudaErrorInvalidValue);
  RETURNS(cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  RETURNS(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  RETURNS(cudaMemcpy(device, host, 4, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection);
  RETURNS(cudaMemset(host, 0, 4), cudaErrorInvalidValue);
  OK(cudaMemcpy(device, device + 1, 4, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDeviceToHost));

  OK(cudaMallocPitch(&other, &pitch, 16, 2));
  EXPECT(pitch == 512 && size_t(other) % 256 == 0);
  OK(cudaMemset2D(other, pitch, 1, 16, 2));
  RETURNS(cudaMemcpy2D(host, 8, other, pitch, 16, 2, cudaMemcpyDefault),
          cudaErrorInvalidPitchValue);
  OK(cudaMemcpy2D(host, 16, other, pitch, 16, 2, cudaMemcpyDefault));
  EXPECT(host[7] == 0x01010101);
  OK(cudaFree(other));
  RETURNS(cudaFree(other), cudaErrorInvalidValue);

  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, device + 1));
  EXPECT(attributes.type == cudaMemoryTypeDevice && attributes.devicePointer == device + 1);
  OK(cudaPointerGetAttributes(&attributes, host));
  EXPECT(attributes.type == cudaMemoryTypeUnregistered);
  OK(cudaMallocHost(&other, 16));
  fill<<<1, 4>>>(other, 10);
  OK(cudaDeviceSynchronize());
  EXPECT(other[3] == 14);
  OK(cudaFreeHost(other));
}

void symbols(int* device) {
  int value = 30, *address;
  size_t size;
  OK(cudaMemcpyToSymbol(table, &value, 4, 8));
  RETURNS(cudaMemcpyToSymbol(table, &value, 4, 16), cudaErrorInvalidValue);
  RETURNS(cudaMemcpyToSymbol(value, &value, 4), cudaErrorInvalidSymbol);
  fill<<<1, 4>>>(device, 0);
  OK(cudaMemcpy(&value, device + 2, 4, cudaMemcpyDeviceToHost));
  EXPECT(value == 30);
  OK(cudaGetSymbolSize(&size, table));
  EXPECT(size == 16);
  OK(cudaGetSymbolAddress((void**)&address, total));
  OK(cudaMemset(address, 0, 4));
  count<<<3, 5>>>();
  OK(cudaMemcpyFromSymbol(&value, total, 4));
  EXPECT(value == 15);
}

void streams() {
  cudaStream_t stream;
  cudaEvent_t start, end, untimed;
  unsigned flags;
  float milliseconds = -1;
  int calls = 0;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaStreamGetFlags(stream, &flags));
  EXPECT(flags == cudaStreamNonBlocking);
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  OK(cudaStreamWaitEvent(stream, end));
  RETURNS(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorInvalidResourceHandle);
  OK(cudaEventRecord(start, stream));
  OK(cudaLaunchHostFunc(stream, [](void* calls) { ++*(int*)calls; }, &calls));
  OK(cudaEventRecord(untimed, stream));
  OK(cudaEventRecord(end, stream));
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(calls == 1 && milliseconds >= 0);
  RETURNS(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
  OK(cudaStreamDestroy(stream));
}

void device() {
  cudaDeviceProp properties;
  int value;
  RETURNS(cudaSetDevice(99), cudaErrorInvalidDevice);
  OK(cudaGetDeviceProperties(&properties, 0));
  OK(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  EXPECT(properties.sharedMemPerBlockOptin == size_t(value) && value > 48 << 10);
  EXPECT(properties.warpSize == 32 && properties.maxGridSize[1] == 65535 && properties.major >= 8);
  EXPECT(!strcmp(cudaGetErrorName(cudaErrorInvalidValue), "cudaErrorInvalidValue"));
  EXPECT(!strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid argument"));
  static_assert(sizeof(cudaDeviceProp) == 1008 && sizeof(cudaFuncAttributes) == 144);
  static_assert(sizeof(cudaLaunchAttribute) == 72);
}

int main() {
  int* memory_on_device;
  OK(cudaMalloc(&memory_on_device, 64));
  OK(cudaMemset(memory_on_device, 0, 64));
  launches(memory_on_device);
  cooperative_launches(memory_on_device);
  memory(memory_on_device);
  symbols(memory_on_device);
  streams();
  device();
  printf("%d failures\n", failures);
  return failures;
}
