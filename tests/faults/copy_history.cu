// A copy that gives its three inner axes to the block and the others to the grid.
constexpr int kRank = 9;

struct Axes {
  long long extent[kRank], x_stride[kRank], out_stride[kRank];
};

#ifdef FLOAT_COORDINATES
using Offset = float;
#else
using Offset = long long;
#endif

extern "C" __global__ void copy_by_block(const float* x, float* out, Axes axes) {
  // Axes 0 to 2 share grid z, and axes 3 to 5 grid y.
  for (long long z = blockIdx.z; z < axes.extent[0] * axes.extent[1] * axes.extent[2];
       z += gridDim.z) {
    for (long long y = blockIdx.y; y < axes.extent[3] * axes.extent[4] * axes.extent[5];
         y += gridDim.y) {
      const long long inner = axes.extent[6] * axes.extent[7] * axes.extent[8];
      for (long long i = threadIdx.x; i < inner; i += blockDim.x) {
        long long rest[3] = {z, y, i};
        Offset from = 0;
        long long to = 0;
        for (int axis = kRank - 1; axis >= 0; --axis) {
          const long long coordinate = rest[axis / 3] % axes.extent[axis];
          rest[axis / 3] /= axes.extent[axis];
          from += static_cast<Offset>(coordinate) * axes.x_stride[axis];
          to += coordinate * axes.out_stride[axis];
        }
        out[to] = x[static_cast<long long>(from)];
      }
    }
  }
}
