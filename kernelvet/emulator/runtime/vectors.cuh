// Arithmetic on dense, row-major matrices, for the tensor cores. It is all done in doubles.
#pragma once

#include "base.cuh"

// In vectors.ll. The conversions take eight elements.
extern "C" {
void host_widen_f16(double* to, const void* from);
void host_widen_bf16(double* to, const void* from);
void host_widen_e5m2(double* to, const void* from);
void host_widen_e4m3(double* to, const void* from);
void host_widen_f32(double* to, const void* from, u64 kept);
void host_widen_s8(double* to, const void* from);
void host_widen_u8(double* to, const void* from);
void host_narrow_f32(void* to, const double* from);
void host_transpose_4x4_doubles(double* to, u64 to_pitch, const double* from, u64 from_pitch);
void host_transpose_8x8_halves(void* to, const void* from);
void host_copy_16_bytes(void* to, const void* from);
void host_multiply_4x8(double* d, const double* a, const double* b, u64 columns, u64 depth);
}

// `count` is a multiple of 8.
COLD void widen(double* to, const void* from, u32 count, u32 element) {
  auto* bytes = static_cast<const u8*>(from);
  if (element == F16) {
    EACH_STEP(i, count, 8) host_widen_f16(to + i, bytes + 2 * i);
  } else if (element == F32 || element == TF32) {
    u32 kept = element == F32 ? ~0u : 0xffffe000;
    EACH_STEP(i, count, 8) host_widen_f32(to + i, bytes + 4 * i, kept);
  } else if (element == BF16) {
    EACH_STEP(i, count, 8) host_widen_bf16(to + i, bytes + 2 * i);
  } else if (element == E4M3) {
    EACH_STEP(i, count, 8) host_widen_e4m3(to + i, bytes + i);
  } else if (element == E5M2) {
    EACH_STEP(i, count, 8) host_widen_e5m2(to + i, bytes + i);
  } else if (element == S8) {
    EACH_STEP(i, count, 8) host_widen_s8(to + i, bytes + i);
  } else if (element == U8) {
    EACH_STEP(i, count, 8) host_widen_u8(to + i, bytes + i);
  } else if (element == S32) {
    EACH_STEP(i, count, 1) to[i] = static_cast<const int*>(from)[i];
  } else {
    host_memcpy(to, from, count * sizeof(double));
  }
}

// Rounds to an accumulator's type. Only integers saturate. `count` is a multiple of 8.
COLD void narrow(void* to, const double* from, u32 count, u32 element, bool saturate) {
  if (element == F32) {
    EACH_STEP(i, count, 8) host_narrow_f32(static_cast<float*>(to) + i, from + i);
  } else if (element == F16) {
    auto* halves = static_cast<u16*>(to);
    EACH_STEP(i, count, 1) asm("cvt.rn.f16.f64 %0, %1;" : "=h"(halves[i]) : "d"(from[i]));
  } else if (element == S32) {
    auto* words = static_cast<int*>(to);
    EACH_STEP(i, count, 1) words[i] = saturate ? __double2int_rz(from[i]) : i64(from[i]);
  } else {
    constexpr u64 NOT_A_NUMBER = 0xfff8ull << 48;  // hosts differ in which they pass on
    auto* words = static_cast<u64*>(to);
    EACH_STEP(i, count, 1) words[i] = isnan(from[i]) ? NOT_A_NUMBER : __double_as_longlong(from[i]);
  }
}

// The rows and columns are those of `from`, and multiples of 4.
HOT void transpose(double* to, const double* from, u64 rows, u64 columns) {
  EACH_STEP(row, rows, 4) EACH_STEP(column, columns, 4) {
    const double* corner = from + row * columns + column;
    host_transpose_4x4_doubles(to + column * rows + row, rows, corner, columns);
  }
}

// D += A B, each sum in the order of its terms. D has a multiple of 4 rows and of 8 columns.
HOT void multiply_accumulate(double* d, const double* a, const double* b, u64 rows, u64 columns,
                             u64 depth) {
  EACH_STEP(column, columns, 8) EACH_STEP(row, rows, 4) {
    host_multiply_4x8(d + row * columns + column, a + row * depth, b + column, columns, depth);
  }
}
