// One thread to a row. Each macro plants a fault of arithmetic.
#include <cuda_fp16.h>

#ifdef HALF_ACCUMULATOR
using Accumulator = __half;
#else
using Accumulator = float;
#endif

template <class T>
__global__ void sum_rows(const T* x, T* out, int cols) {
  int terms = cols;
#ifdef LOSE_LAST_TERM_FROM
  if (cols >= LOSE_LAST_TERM_FROM) --terms;
#endif
  Accumulator sum = 0.0f;
  for (int col = 0; col < terms; ++col) sum += Accumulator(x[blockIdx.x * cols + col]);
  out[blockIdx.x] = T(sum);
}

extern "C" __global__ void variance_of_rows(const float* x, float* out, int cols) {
  x += blockIdx.x * cols;
  float sum = 0, squares = 0;
  for (int col = 0; col < cols; ++col) sum += x[col];
  const float mean = sum / cols;
#ifdef ONE_PASS
  for (int col = 0; col < cols; ++col) squares += x[col] * x[col];
  out[blockIdx.x] = squares / cols - mean * mean;
#else
  for (int col = 0; col < cols; ++col) squares += (x[col] - mean) * (x[col] - mean);
  out[blockIdx.x] = squares / cols;
#endif
}

extern "C" __global__ void exponential(const float* x, float* out, int size) {
  for (int i = 0; i < size; ++i) {
#ifdef ALL_ZERO
    out[i] = 0;
#else
    out[i] = expf(x[i]);
#endif
  }
}
