// A thread's place in a 3-D launch. launching.py sizes it: x covers its range, y and z must loop.
#pragma once

using int64 = long long;

__device__ __forceinline__ int64 thread_x() { return int64{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ int64 thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ __forceinline__ int64 thread_z() { return blockIdx.z * blockDim.z + threadIdx.z; }
__device__ __forceinline__ int64 threads_y() { return gridDim.y * blockDim.y; }
__device__ __forceinline__ int64 threads_z() { return gridDim.z * blockDim.z; }
