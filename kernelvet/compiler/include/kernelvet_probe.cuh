// Spells a kernel's parameter types as numbers in a mangled name. PTX alone does not tell signed
// from unsigned, or either from a pointer.
#pragma once

namespace kernelvet_probe {

// With no external definition, the names in an unnamed namespace would hold the process's id.
__device__ void fix_the_module_id() {}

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

using code_t = unsigned long long;

__host__ __device__ constexpr code_t log2_of(code_t n) { return n > 1 ? 1 + log2_of(n / 2) : 0; }

template <class T>
struct plain {
  using type = T;
};
template <class T>
struct plain<const T> : plain<T> {};
template <class T>
struct plain<volatile T> : plain<T> {};
template <class T>
struct plain<const volatile T> : plain<T> {};

// From the lowest byte: the kind, the alignment's logarithm, and two bytes of size.
template <class T>
struct code {
  static constexpr code_t value = sizeof(T) << 16 | log2_of(alignof(T)) << 8 | kind<T>::value;
};

// Only a number has a code as a pointee: other types may be incomplete.
template <class T, bool = (kind<T>::value != 'V' && kind<T>::value != 'P')>
struct pointee {
  static constexpr code_t value = 0;
};
template <class T>
struct pointee<T, true> : code<T> {};

template <class T>
struct code<T*> {
  static constexpr code_t value = pointee<typename plain<T>::type>::value << 32 | 0x80300 | 'P';
};

template <code_t... Codes>
struct codes {};

template <class... Parameters>
codes<code<Parameters>::value...> describe(void (*)(Parameters...));

// For a variable: its size, and the code of its elements as if they were pointed to.
template <class T>
struct element : plain<T> {};
template <class T, code_t N>
struct element<T[N]> : element<T> {};

template <class T>
codes<sizeof(T), code<typename element<T>::type*>::value> describe_variable(T*);

template <class Codes>
__device__ char signature;

}  // namespace kernelvet_probe
