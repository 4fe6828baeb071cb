// What a file can use under nvcc on Linux with no #include, and NVRTC lacks.
// It includes nothing, because every build pays for it.
#pragma once

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
typedef long intptr_t;
typedef unsigned long uintptr_t;
typedef long ssize_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-SHRT_MAX - 1)
#define SHRT_MAX 0x7fff
#define USHRT_MAX 0xffff
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 0x7fffffff
#define UINT_MAX 0xffffffff
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 0x7fffffffffffffffL
#define ULONG_MAX 0xffffffffffffffffUL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 0x7fffffffffffffffLL
#define ULLONG_MAX 0xffffffffffffffffULL
#define RAND_MAX 2147483647
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))

#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000)
#define MAXFLOAT 0x1.fffffep127f
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// Templates, so that the runtime's own are preferred wherever a header declares them.
template <class = void>
__device__ __forceinline__ void cudaGridDependencySynchronize() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}
template <class = void>
__device__ __forceinline__ void cudaTriggerProgrammaticLaunchCompletion() {
  asm volatile("griddepcontrol.launch_dependents;");
}

// Variadic, so that the overloads of <cmath> are preferred once that is included.
namespace kernelvet_cmath {
#define KERNELVET_1(f)                                                         \
  template <class... T>                                                        \
  __device__ __forceinline__ auto f(T... values) -> decltype(::f(values...)) { \
    return ::f(values...);                                                     \
  }
#define KERNELVET_4(a, b, c, d) KERNELVET_1(a) KERNELVET_1(b) KERNELVET_1(c) KERNELVET_1(d)
// clang-format off
KERNELVET_4(abs, fabs, fmax, fmin) KERNELVET_4(fma, fmod, fdim, copysign)
KERNELVET_4(ceil, floor, round, trunc) KERNELVET_4(rint, nearbyint, lrint, lround)
KERNELVET_4(llrint, llround, remainder, nextafter) KERNELVET_4(frexp, ldexp, modf, scalbn)
KERNELVET_4(sqrt, cbrt, pow, hypot) KERNELVET_4(exp, exp2, expm1, log)
KERNELVET_4(log2, log10, log1p, atan2) KERNELVET_4(sin, cos, tan, asin)
KERNELVET_4(acos, atan, sinh, cosh) KERNELVET_4(tanh, asinh, acosh, atanh)
KERNELVET_4(erf, erfc, lgamma, tgamma) KERNELVET_4(isnan, isinf, isfinite, signbit)
// clang-format on
#undef KERNELVET_4
#undef KERNELVET_1
}  // namespace kernelvet_cmath

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
using namespace kernelvet_cmath;
}  // namespace std
