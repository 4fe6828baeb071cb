// Layers of a network, on strided images and matrices.
using int64 = long long;

struct Strides {
  int64 n, c, h, w;

  __device__ int64 of(int64 i, const Strides& extents) const {
    const int64 rows = i / extents.w, planes = rows / extents.h;
    return planes / extents.c * n + planes % extents.c * c + rows % extents.h * h +
           i % extents.w * w;
  }
};

__device__ int64 thread() { return int64{blockIdx.x} * blockDim.x + threadIdx.x; }

extern "C" __global__ void add_bias(const float* x, const float* bias, float* out, int64 count,
                                    Strides extents, Strides x_strides, Strides out_strides,
                                    bool relu) {
  const int64 i = thread();
  if (i >= count) return;
  const float sum = x[x_strides.of(i, extents)] + bias[i / extents.w / extents.h % extents.c];
  out[out_strides.of(i, extents)] = relu ? fmaxf(sum, 0.0f) : sum;
}

extern "C" __global__ void add_bias_channels_last(const float* x, const float* bias, float* out,
                                                  int64 count, int64 channels, bool relu) {
  const int64 i = thread();
  if (i >= count) return;
  float sum = x[i] + bias[i % channels];
#ifndef NO_RELU
  if (relu) sum = fmaxf(sum, 0.0f);
#endif
  out[i] = sum;
}

extern "C" __global__ void relu_gradient(const float* x, const float* grad, float* out, int64 count,
                                         Strides extents, Strides x_strides, Strides grad_strides,
                                         Strides out_strides) {
  const int64 i = thread();
  if (i >= count) return;
  const float incoming = grad[grad_strides.of(i, extents)];
  out[out_strides.of(i, extents)] = x[x_strides.of(i, extents)] > 0 ? incoming : 0.0f;
}

// The gradient of x[::step].
extern "C" __global__ void spread(const float* grad, float* out, int64 count, int64 step) {
  const int64 i = thread();
  if (i >= count) return;
  out[i * step] = grad[i];
#ifndef NO_ZEROS
  for (int64 k = 1; k < step; ++k) out[i * step + k] = 0.0f;
#endif
}
