// Neighbouring elements that move in one access, and their sums.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "word.cuh"

// The float dtypes, by their names in numpy.
using float16 = __half;
using bfloat16 = __nv_bfloat16;
using float32 = float;
using float64 = double;

template <typename T, int Width>
union Pack {
  using Whole = Word<sizeof(T) * Width>;

  Whole whole;
  T at[Width];

  static __device__ __forceinline__ Pack load(const T* from) {
    return {*reinterpret_cast<const Whole*>(from)};
  }

  __device__ __forceinline__ void store(T* to) const { *reinterpret_cast<Whole*>(to) = whole; }
};

// clang-format off
template <typename T> struct WideOf { using Type = float32; };
template <> struct WideOf<float64> { using Type = float64; };
// clang-format on

// What T is summed in.
template <typename T>
using Wide = typename WideOf<T>::Type;

template <typename T, int Width>
struct Sums {
  Wide<T> at[Width];

  static __device__ __forceinline__ Sums of(const Pack<T, Width>& pack) {
    Sums wide;
    for (int i = 0; i < Width; ++i) wide.at[i] = static_cast<Wide<T>>(pack.at[i]);
    return wide;
  }

  // Of more terms than there are sums, each sum takes its share of neighbours.
  template <int N>
  __device__ __forceinline__ void add(const Pack<T, N>& terms) {
    for (int i = 0; i < N; ++i) at[i / (N / Width)] += static_cast<Wide<T>>(terms.at[i]);
  }

  __device__ __forceinline__ void add_products(const Sums& a, const Sums& b) {
    for (int i = 0; i < Width; ++i) at[i] += a.at[i] * b.at[i];
  }

  __device__ __forceinline__ void store(T* to) const {
    Pack<T, Width> rounded{};
    for (int i = 0; i < Width; ++i) rounded.at[i] = static_cast<T>(at[i]);
    rounded.store(to);
  }
};
