#include "../operands.cuh"

template <class T>
__global__ void scale(Operands<T> operands, const T* factor, T shift) {
  T value = operands.x[blockIdx.x * operands.x_stride] * *factor + shift;
#ifdef NEGATE
  value = -value;
#endif
  operands.out[blockIdx.x * operands.out_stride] = value;
}
