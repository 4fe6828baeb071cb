// The kernels that benchmarks/emulator.py times.

// One thread an element, at any strides.
extern "C" __global__ void strided_copy(const float* x, float* out, int rows, int cols,
                                        long long row_stride, long long col_stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows * cols) out[i] = x[i / cols * row_stride + i % cols * col_stride];
}

// A block of 32 x 8 threads moves a 32 x 32 tile through shared memory: four elements a thread.
extern "C" __global__ void tiled_transpose(const float* x, float* out, int rows, int cols) {
  __shared__ float tile[32][33];
  int top = blockIdx.y * 32, left = blockIdx.x * 32;
  for (int i = threadIdx.y; i < 32; i += 8) {
    if (top + i < rows && left + threadIdx.x < cols) {
      tile[i][threadIdx.x] = x[(top + i) * cols + left + threadIdx.x];
    }
  }
  __syncthreads();
  for (int i = threadIdx.y; i < 32; i += 8) {
    if (left + i < cols && top + threadIdx.x < rows) {
      out[(left + i) * rows + top + threadIdx.x] = tile[threadIdx.x][i];
    }
  }
}
