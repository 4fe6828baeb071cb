// Stands in for <cuda/std/cstdint>, which under NVRTC alone makes the 64-bit types `long long`.
// Its own typedefs go by other names, and the prelude's take their place.
#pragma once

#define int64_t kernelvet_int64_t
#define uint64_t kernelvet_uint64_t
#define intptr_t kernelvet_intptr_t
#define uintptr_t kernelvet_uintptr_t
#include <cuda/std/detail/../cstdint>
#undef int64_t
#undef uint64_t
#undef intptr_t
#undef uintptr_t

namespace cuda {
namespace std {
inline namespace _LIBCUDACXX_ABI_NAMESPACE {  // which older versions name outright
using ::int64_t, ::intptr_t, ::uint64_t, ::uintptr_t;
}
}  // namespace std
}  // namespace cuda

#undef INT64_MAX
#undef INT64_MIN
#undef UINT64_MAX
#undef INT64_C
#undef UINT64_C
#define INT64_MAX 0x7fffffffffffffffL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 0xffffffffffffffffUL
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
