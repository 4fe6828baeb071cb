// Spells a kernel's parameter types as numbers in a mangled name. PTX alone does not tell signed
// from unsigned, or either from a pointer.
#pragma once

namespace kernelvet_probe {

template <bool B, class T = void>
struct enable {};
template <class T>
struct enable<true, T> {
  using type = T;
};

// Letters as in numpy's dtype.kind, with P for a pointer and E for bfloat16.
template <class T, class = void>
struct kind {
  enum { value = 'V' };
};
template <class T>
struct kind<T, typename enable<!__is_class(T) && !__is_union(T) && !__is_enum(T),
                               decltype(void(T() % 2))>::type> {
  enum { value = T(-1) < T(0) ? 'i' : 'u' };
};
template <class T>
struct kind<T, typename enable<__is_enum(T)>::type> : kind<__underlying_type(T)> {};
template <class T>
struct kind<T*> {
  enum { value = 'P' };
};

#define KERNELVET_KIND(type, letter) \
  template <>                        \
  struct kind<type> {                \
    enum { value = letter };         \
  };
KERNELVET_KIND(bool, 'b')
KERNELVET_KIND(float, 'f')
KERNELVET_KIND(double, 'f')
}  // namespace kernelvet_probe

struct __half;
struct __nv_bfloat16;

namespace kernelvet_probe {
KERNELVET_KIND(__half, 'f')
KERNELVET_KIND(__nv_bfloat16, 'E')
#undef KERNELVET_KIND

template <unsigned long long... Codes>
struct codes {};

template <class... Parameters>
codes<(sizeof(Parameters) << 24 | alignof(Parameters) << 8 | kind<Parameters>::value)...> describe(
    void (*)(Parameters...));

template <class Codes>
__device__ char signature;

}  // namespace kernelvet_probe
