#include <cooperative_groups.h>

// Each block reads what the next one wrote.
__global__ void rotate(int* written, int* out) {
  if (threadIdx.x == 0) written[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) out[blockIdx.x] = written[(blockIdx.x + 1) % gridDim.x];
}
