// A kernel, its launcher, and a program that takes a count of elements and a count of launches.
#include <cstdlib>

__global__ void twice_kernel(const float* x, float* out, int n) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < n) out[i] = 2 * x[i];
}

void twice(const float* x, float* out, int n) {
  if (n) twice_kernel<<<(n + 255LL) / 256, 256>>>(x, out, n);
}

int main(int, char** words) {
  const int n = atoi(words[1]), launches = atoi(words[2]);
  float *x, *out;
  cudaMalloc(&x, n * sizeof(float));
  cudaMalloc(&out, n * sizeof(float));
  cudaMemset(x, 0, n * sizeof(float));
  for (int launch = 0; launch < launches; launch++) twice(x, out, n);
  return cudaDeviceSynchronize();
}
