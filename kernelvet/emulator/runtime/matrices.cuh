// Tensor-core instructions, which treat a warp's registers as matrices.
#pragma once

#include "state.cuh"

constexpr u32 MATRIX_COLUMNS = 8, MAX_DEPTH = 32;

// ldmatrix: lane 8m + r holds row r of matrix m, and each lane is dealt two halves of each matrix.
COLD void deal_matrices(Warp* warp, bool transposed, u32 count) {
  LOOP for (u32 matrix = 0; matrix < count; ++matrix) {
    auto half = [&](u32 row, u32 column) -> u64 {
      const Thread* holder = warp->lanes[8 * matrix + (transposed ? column : row)];
      return reinterpret_cast<const u16*>(holder->exchange)[transposed ? row : column];
    };
    LOOP for (u32 lane = 0; lane < WARP; ++lane) {
      u32 row = lane / 4, column = lane % 4 * 2;
      warp->lanes[lane]->exchange[FIRST_RESULT + matrix] = half(row, column) | half(row, column + 1)
                                                                                   << 16;
    }
  }
}

HOT u32 elements_a_register(u32 type) { return type <= BF16 ? 2 : type <= F64 ? 1 : 4; }

COLD double widen(u64 word, u32 type, u32 position) {
  switch (type) {
    case F16: {
      float value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(word >> 16 * position)));
      return value;
    }
    case BF16:
      return __uint_as_float(u32(word >> 16 * position) << 16);
    case TF32:
      return __uint_as_float(u32(word) & 0xffffe000);
    case F64:
      return __longlong_as_double(word);
    case S8:
      return static_cast<signed char>(word >> 8 * position);
    default:
      return u8(word >> 8 * position);
  }
}

// Element k of one row of A or column of B, which four neighbouring lanes hold between them.
HOT double fragment_element(const Warp* warp, u32 type, u32 group, u32 k, u32 first, u32 step) {
  u32 packed = elements_a_register(type);
  const Thread* holder = warp->lanes[4 * group + k / packed % 4];
  return widen(holder->exchange[first + k / packed / 4 * step], type, k % packed);
}

// mma: D = A B + C, with C and D as doubles. `form` holds a byte each for the number of rows, the
// depth, and the types of A and B.
COLD void multiply_matrices(Warp* warp, u32 form) {
  u32 rows = u8(form), depth = u8(form >> 8), a_type = u8(form >> 16), b_type = u8(form >> 24);
  double a[MAX_DEPTH], b[MATRIX_COLUMNS][MAX_DEPTH];
  LOOP for (u32 column = 0; column < MATRIX_COLUMNS; ++column) {
    LOOP for (u32 k = 0; k < depth; ++k) {
      b[column][k] = fragment_element(warp, b_type, column, k, FIRST_B, 1);
    }
  }
  LOOP for (u32 row = 0; row < rows; ++row) {
    LOOP for (u32 k = 0; k < depth; ++k) {
      a[k] = fragment_element(warp, a_type, row % 8, k, row / 8, rows / 8);
    }
    LOOP for (u32 column = 0; column < MATRIX_COLUMNS; ++column) {
      u64* exchange = warp->lanes[row % 8 * 4 + column / 2]->exchange;
      u32 position = row / 8 * 2 + column % 2;
      double sum = __longlong_as_double(exchange[FIRST_C + position]);
      LOOP for (u32 k = 0; k < depth; ++k) sum = fma(a[k], b[column][k], sum);
      exchange[FIRST_RESULT + position] = __double_as_longlong(sum);
    }
  }
}
