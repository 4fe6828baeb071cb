// NVRTC has no C library headers. This adds to the prelude the rest of what device code uses.
#pragma once

#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstdint>

#ifndef FLT_MAX  // CUDA 13.0's <cuda/std/cfloat> is empty under NVRTC
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_TRUE_MIN 0x1p-149f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_TRUE_MIN 0x1p-1074
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#endif
