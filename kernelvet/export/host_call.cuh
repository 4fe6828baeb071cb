// Lets Python call a C++ function on the bytes of its arguments, or find a kernel.
#pragma once

#include <cuda_runtime.h>

#include <cstring>
#include <exception>
#include <string>
#include <type_traits>
#include <utility>

namespace host_call {

// Chooses among overloads.
template <class... A, class R>
auto taking(R (*function)(A...)) {
  return function;
}

// As numpy spells it. Only a stream is "uintp".
template <class T>
std::string dtype() {
  if constexpr (std::is_same_v<T, cudaStream_t>) {
    return "uintp";
  } else if constexpr (std::is_void_v<T> || std::is_pointer_v<T> || std::is_reference_v<T>) {
    return "u8";
  } else {
    const bool is_signed = std::is_signed_v<T> || std::is_enum_v<T>;
    const char kind = std::is_floating_point_v<T> ? 'f' : is_signed ? 'i' : 'u';
    return (std::is_scalar_v<T> ? kind : 'V') + std::to_string(sizeof(T));
  }
}

template <class R, class... A>
const char* dtypes(R (*)(A...)) {
  static const std::string listed = (dtype<R>() + ... + (" " + dtype<A>()));
  return listed.c_str();
}

template <class T>
T argument(void* bytes) {
  using Value = std::remove_reference_t<T>;
  return std::is_reference_v<T> ? **static_cast<Value**>(bytes) : *static_cast<Value*>(bytes);
}

template <class R, class... A, size_t... I>
R apply(R (*function)(A...), void** arguments, std::index_sequence<I...>) {
  return function(argument<A>(arguments[I])...);
}

template <class R, class... A>
cudaFunction_t kernel(R (*stub)(A...)) {
  cudaFunction_t function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(stub));
  return function;
}

// Returns what went wrong, or null.
template <class R, class... A>
const char* call(R (*function)(A...), void** arguments, void* result) try {
  if constexpr (std::is_void_v<R>) {
    apply(function, arguments, std::index_sequence_for<A...>());
  } else {
    *static_cast<R*>(result) = apply(function, arguments, std::index_sequence_for<A...>());
  }
  const cudaError_t error = cudaGetLastError();
  return error ? cudaGetErrorString(error) : nullptr;
} catch (const std::exception& error) {
  return strdup(error.what());
}

}  // namespace host_call

#define EXPORT(n, ...)                                                              \
  extern "C" const char* dtypes_##n() { return host_call::dtypes(__VA_ARGS__); }    \
  extern "C" cudaFunction_t kernel_##n() { return host_call::kernel(__VA_ARGS__); } \
  extern "C" const char* call_##n(void** arguments, void* result) {                 \
    return host_call::call(__VA_ARGS__, arguments, result);                         \
  }
