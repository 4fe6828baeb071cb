// A product, which is also each of its own gradients.
extern "C" __global__ void multiply(const float* x, const float* y, float* out, int size,
                                    long long x_stride, long long y_stride, long long out_stride) {
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    out[i * out_stride] = x[i * x_stride] * y[i * y_stride];
  }
}
