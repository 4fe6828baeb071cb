// A copy between views of any rank, in a grid-stride loop.
#include <cuda_fp16.h>

constexpr int kMaxRank = 9;

struct Axes {
  long long rank, extent[kMaxRank], x_stride[kMaxRank], out_stride[kMaxRank];
};

template <typename T>
__device__ T moved(T value) {
  return value;
}

#ifdef THROUGH_FLOAT
__device__ __half moved(__half value) { return __float2half(__half2float(value)); }
#endif
#ifdef ADD_ZERO
__device__ float moved(float value) { return value == value ? __fadd_rn(value, 0.0f) : value; }
#endif

template <typename T, typename Offset>
__global__ void copy_view(const T* x, T* out, Axes axes, long long count) {
  const long long threads = gridDim.x * blockDim.x;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) {
    Offset from = 0, to = 0;
    long long rest = i;
    for (int axis = axes.rank - 1; axis >= 0; --axis) {
      from += rest % axes.extent[axis] * static_cast<Offset>(axes.x_stride[axis]);
      to += rest % axes.extent[axis] * static_cast<Offset>(axes.out_stride[axis]);
      rest /= axes.extent[axis];
    }
    out[to] = moved(x[from]);
#ifdef NO_LOOP
    break;
#endif
  }
}
