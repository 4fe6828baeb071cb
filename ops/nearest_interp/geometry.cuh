// What the forward and gradient kernels share. geometry.py packs the struct.
#pragma once

#include "../include/fast_division.cuh"
#include "../include/pack.cuh"
#include "../strided_copy/axes.cuh"

constexpr int kMaxRank = 6;

// Strides are two's complement.
template <typename Index>
struct Axis {
  Divider<Index> written;  // the extent of the tensor that is written
  Index read_extent, read_stride, write_stride;
  Index copies;                // of every input element; 0 unless that is sure to be one number
  float ratio, inverse_ratio;  // negative for images and channels, which are not resized
};

template <typename Index>
struct Geometry {
  Axis<Index> axis[kMaxRank];  // innermost first
  float before, after;         // every mode is trunc(ratio * (o + before) + after)

  // The intrinsics keep the steps from fusing. The last sum rounds down, so it truncates as the
  // exact sum would.
  __device__ __forceinline__ Index source(Index o, float ratio, Index input_extent) const {
    const float scaled = __fmul_rn(ratio, __fadd_rn(o, before));
    return min(static_cast<Index>(__fadd_rz(scaled, after)), input_extent - 1);
  }
};

// Takes a flat index of out apart along the axes `first` to `last` - 1.
template <typename Index>
__device__ __forceinline__ Offsets<Index> locate(const Geometry<Index>& geometry, int first,
                                                 int last, Index index) {
  Offsets<Index> at = {0, 0};
#pragma unroll 1
  for (int a = first; a < last; ++a) {
    const Axis<Index>& axis = geometry.axis[a];
    const auto [quotient, o] = axis.written.divide(index);
    const Index i = axis.ratio < 0 ? o : geometry.source(o, axis.ratio, axis.read_extent);
    at.from += i * axis.read_stride;
    at.to += o * axis.write_stride;
    index = quotient;
  }
  return at;
}
