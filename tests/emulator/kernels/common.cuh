#pragma once

#define KERNEL extern "C" __global__ void
#define TWIN(name) KERNEL name(const int* x, int* out, int* state, int faulty)

constexpr unsigned ALL = 0xffffffff;

// Each file is compiled once, by this name; tests then pick their kernels out of its PTX.
KERNEL anchor() {}

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
