struct Strides {
  long long plane, row, column;
};

// Grid x runs over columns, y over rows and z over planes.
extern "C" __global__ void resize_planes(const float* x, float* out, Strides from, Strides to,
                                         long long planes, long long rows, long long columns,
                                         long long x_rows, float ratio) {
  const long long column = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns) return;
  for (long long row = blockIdx.y; row < rows; row += gridDim.y) {
    const long long source = min(static_cast<long long>(ratio * row), x_rows - 1);
    for (long long plane = blockIdx.z; plane < planes; plane += gridDim.z) {
      out[plane * to.plane + row * to.row + column * to.column] =
          x[plane * from.plane + source * from.row + column * from.column];
    }
#ifdef ONLY_Z_LOOPS
    break;
#endif
  }
}

// The first output that is copied from input `i` or a later one.
__device__ long long first_copy(long long i, long long inputs, long long outputs) {
#ifdef INVERT_THE_RATIO
  return min(static_cast<long long>(ceilf(i * (1.0f * outputs / inputs))), outputs);
#else
  const float ratio = 1.0f * inputs / outputs;
  long long o = 0;
  while (o < outputs && min(static_cast<long long>(ratio * o), inputs - 1) < i) ++o;
  return o;
#endif
}

// One thread for each input.
extern "C" __global__ void sum_copies(const float* grad, float* dx, long long outputs,
                                      long long grad_stride, long long dx_stride) {
  const long long i = threadIdx.x, end = first_copy(i + 1, blockDim.x, outputs);
  float sum = 0;
  for (long long o = first_copy(i, blockDim.x, outputs); o < end; ++o) sum += grad[o * grad_stride];
  dx[i * dx_stride] = sum;
}
