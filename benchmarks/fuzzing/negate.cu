extern "C" __global__ void negate(const float* x, float* out, long long rows, long long cols,
                                  long long x_row, long long x_col, long long out_row,
                                  long long out_col) {
  const long long i = blockIdx.x * 128LL + threadIdx.x;
  if (i < rows * cols) {
    const long long row = i / cols, col = i % cols;
    out[row * out_row + col * out_col] = -x[row * x_row + col * x_col];
  }
}
