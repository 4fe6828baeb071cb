extern "C" __global__ void twice(const float* x, float* out, int size, long long stride) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) out[i] = 2 * x[i * stride];
}
