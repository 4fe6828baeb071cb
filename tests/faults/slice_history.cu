// out[i] = x[first + i], for `count` elements.
extern "C" __global__ void slice_row(const float* x, float* out, long long first, long long count,
                                     long long x_stride, long long out_stride) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < count) out[i * out_stride] = x[(first + i) * x_stride];
}
