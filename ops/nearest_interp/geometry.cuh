// What the forward and gradient kernels share. plan.py packs the structs.
//
// A thread keeps one position in a plane and visits many planes, so it works out its indices once.
// Grid x runs over positions, found by fast division; y and z run over planes. With channels first
// those are the channels and the images. With channels last, the channel is part of the position.
#pragma once

#include "../include/fast_division.cuh"
#include "../include/grid.cuh"
#include "../include/pack.cuh"
#include "../strided_copy/axes.cuh"

constexpr int kMaxSpatialRank = 3;

struct Planes {
  struct {
    int64 count, read_stride, write_stride;
  } y, z;
};

// Strides are two's complement.
template <typename Index>
struct Axis {
  Divider<Index> written;  // the extent of the tensor that is written
  Index read_extent, read_stride, write_stride;
};

template <typename Index>
struct Positions {
  Index count, rank;
  Axis<Index> channel, spatial[kMaxSpatialRank];  // innermost first
};

// Every mode is trunc(ratio * (o + before) + after).
struct Rounding {
  float before, after, ratio[kMaxSpatialRank], inverse_ratio[kMaxSpatialRank];

  // The intrinsics keep the steps from fusing. The last sum rounds down, which truncates as the
  // exact sum would.
  template <typename Index>
  __device__ __forceinline__ Index source(int axis, Index o, Index input_extent) const {
    const float scaled = __fmul_rn(ratio[axis], __fadd_rn(o, before));
    return min(static_cast<Index>(__fadd_rz(scaled, after)), input_extent - 1);
  }
};
