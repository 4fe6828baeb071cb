// Flat and row-wise kernels that move several elements at once.

// Four floats a thread, and then the few that are left.
extern "C" __global__ void negate_by_fours(const float* x, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count / 4) {
    const float4 v = reinterpret_cast<const float4*>(x)[i];
    reinterpret_cast<float4*>(out)[i] = {-v.x, -v.y, -v.z, -v.w};
  }
#ifndef NO_TAIL
  if (const int left = count / 4 * 4 + i; left < count) out[left] = -x[left];
#endif
}

extern "C" __global__ void negate_in_a_loop(const float* x, float* out, int count) {
  const int threads = gridDim.x * blockDim.x;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  while (i + threads < count) {
    out[i] = -x[i];
#ifndef NO_ADVANCE
    i += threads;
#endif
  }
  if (i < count) out[i] = -x[i];
}

// Pitches are in bytes.
template <typename Word>
__global__ void copy_rows(const char* x, char* out, long long x_pitch, long long out_pitch,
                          int words, long long count) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const Word* from = reinterpret_cast<const Word*>(x + i / words * x_pitch);
  reinterpret_cast<Word*>(out + i / words * out_pitch)[i % words] = from[i % words];
}

// A narrow Index wraps round to an earlier element, so it stays in bounds.
template <typename Index>
__global__ void invert_bytes(const unsigned char* x, unsigned char* out, long long count) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = ~x[i];
}
