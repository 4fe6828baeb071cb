#pragma once
#include <stdint.h>

template <class T>
struct Operands {
  const T* x;
  int64_t x_stride;
  T* out;
  int64_t out_stride;
};
