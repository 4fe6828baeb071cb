// Kernels whose threads work together.
constexpr int kTile = 32;

// Of contiguous matrices. A block takes one tile of each of several matrices in turn.
extern "C" __global__ void transpose(const float* x, float* out, int batch, int rows, int cols) {
  __shared__ float tile[kTile][kTile + 1];
  const int left = blockIdx.x * kTile, lane = threadIdx.x;
  for (int top = blockIdx.y * kTile; top < rows; top += gridDim.y * kTile) {
    for (int matrix = blockIdx.z; matrix < batch; matrix += gridDim.z) {
      const int start = matrix * rows * cols;
      for (int r = 0; r < kTile && top + r < rows && left + lane < cols; ++r) {
        tile[r][lane] = x[start + (top + r) * cols + left + lane];
      }
      __syncthreads();
      for (int c = 0; c < kTile && left + c < cols && top + lane < rows; ++c) {
        out[start + (left + c) * rows + top + lane] = tile[lane][c];
      }
#ifndef NO_SECOND_BARRIER
      __syncthreads();
#endif
    }
  }
}

// A block sums a contiguous row: first within each warp, and then across them.
extern "C" __global__ void sum_row(const int* x, int* out, int cols) {
  if (threadIdx.x == 0) out[blockIdx.x] = 0;
  __syncthreads();
  int sum = 0;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += x[blockIdx.x * cols + c];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 != 0) return;
#ifdef NO_ATOMIC
  out[blockIdx.x] += sum;
#else
  atomicAdd(out + blockIdx.x, sum);
#endif
}
