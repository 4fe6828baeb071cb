__constant__ float factor;

template <class T>
__global__ void times(const T* x, T* out) {
#ifdef NEGATE
  out[threadIdx.x] = -factor * x[threadIdx.x];
#else
  out[threadIdx.x] = factor * x[threadIdx.x];
#endif
}
