// The arithmetic of a wgmma, and the layouts of its operands in registers and in shared memory.
#pragma once

#include "async.cuh"
#include "vectors.cuh"

constexpr u32 WARP_ROWS = 16;  // of A and of D
constexpr u32 CHUNK_BYTES = 16;

// What a wgmma's text fixes. instructions/wgmma.py packs it.
struct ProductForm {
  u8 column_octets, depth, d_type, a_type, b_type, flags;

  u32 columns() const { return 8 * column_octets; }
  u32 pair_bytes() const { return d_type == F16 ? 4 : 8; }  // of two neighbours in D
};

// What one thread gives a wgmma.
struct ProductOperands {
  u8* registers;  // those of D, then those of A
  u64 a_descriptor, b_descriptor;
  bool accumulates;
};

HOT const u32* factor_registers(const ProductOperands& lane, ProductForm form) {
  return reinterpret_cast<const u32*>(lane.registers + 2 * form.column_octets * form.pair_bytes());
}

// Where a matrix is in shared memory. A line is a row of A or a column of B.
struct Descriptor {
  static constexpr u64 USED = 0xc00e3fff3fff3fff;
  u64 bits;

  u32 start() const { return (bits & 0x3fff) << 4; }
  u32 leading_offset() const { return (bits >> 16 & 0x3fff) << 4; }
  u32 stride_offset() const { return (bits >> 32 & 0x3fff) << 4; }
  u32 base_offset() const { return bits >> 49 & 7; }
  u32 swizzle_chunks() const { return bits >> 62 ? 16 >> (bits >> 62) : 1; }

  // Of the chunk that holds one half of a line.
  u32 along_line(u32 line, u32 half) const {
    u32 width = swizzle_chunks(), step = width == 1 ? leading_offset() : CHUNK_BYTES;
    return swizzled(line % 8 * width * CHUNK_BYTES + line / 8 * stride_offset() + half * step);
  }

  // Of the chunk that holds element k of eight neighbouring lines.
  u32 across_lines(u32 octet, u32 k) const {
    u32 width = swizzle_chunks(), shift = __ffs(width) - 1;
    u32 line_step = width == 1 ? stride_offset() : leading_offset();
    u32 k_step = width == 1 ? leading_offset() : stride_offset();
    u32 in_atom = ((octet & (width - 1)) + k % 8 * width) * CHUNK_BYTES;
    return swizzled(in_atom + (octet >> shift) * line_step + k / 8 * k_step);
  }

  u32 swizzled(u32 offset) const {
    u32 address = (start() + offset) & 0x3ffff;
    return address ^ ((address / 128 - base_offset()) & (swizzle_chunks() - 1)) * CHUNK_BYTES;
  }
};

// In Machine::product_space.
struct ProductSpace {
  static constexpr u32 COLUMNS = 256, DEPTH = 32;
  double a[WARP_ROWS * DEPTH], b[DEPTH * COLUMNS], d[WARP_ROWS * COLUMNS];
  double widened[DEPTH * COLUMNS];
  u64 packed[WARP_ROWS * COLUMNS / 2];
};
static_assert(sizeof(ProductSpace) <= sizeof(Machine::product_space));

// Packs some lines one after another, or if they are transposed, one k after another.
COLD void read_lines(Async& read, Descriptor matrix, bool transposed, u32 first, u32 count,
                     void* packed) {
  auto* to = static_cast<u8*>(packed);
  auto take = [&](u32 offset) {
    read_async(read, shared_address(read.thread->machine(), offset), CHUNK_BYTES, to);
    to += CHUNK_BYTES;
  };
  if (transposed) {
    EACH_STEP(k, 16, 1) EACH_STEP(line, count, 8) take(matrix.across_lines((first + line) / 8, k));
  } else {
    EACH_STEP(line, count, 1) EACH_STEP(half, 2, 1) take(matrix.along_line(first + line, half));
  }
}

COLD void widen_packed(ProductSpace* space, double* to, u32 rows, u32 columns, u32 type,
                       bool transposes) {
  widen(transposes ? space->widened : to, space->packed, rows * columns, type);
  if (transposes) transpose(to, space->widened, rows, columns);
}

// Lane 4g + q holds pair q of each eight columns of rows g and g + 8.
template <class Pair, bool GATHERS>
HOT void move_sums(void* dense, const ProductOperands* lanes, u32 octets) {
  EACH_STEP(lane, WARP, 1) {
    auto* held = reinterpret_cast<Pair*>(lanes[lane].registers);
    Pair* upper = static_cast<Pair*>(dense) + lane / 4 * octets * 4 + lane % 4;
    Pair* lower = upper + 8 * octets * 4;
    LOOP for (Pair* end = held + 2 * octets; held < end; held += 2, upper += 4, lower += 4) {
      if (GATHERS) *upper = held[0], *lower = held[1];
      if (!GATHERS) held[0] = *upper, held[1] = *lower;
    }
  }
}

// One warp's rows of D, once B is in place.
COLD void multiply_rows(ProductSpace* space, Async& read, const ProductOperands* lanes,
                        ProductForm form, u32 first_row) {
  bool transposed = form.flags & A_TRANSPOSED;
  if (form.flags & A_IN_REGISTERS) {
    auto* words = reinterpret_cast<u32*>(space->packed);
    EACH_STEP(lane, WARP, 1) for (u32 i = 0; i < 4; ++i) {
      u32 row = lane / 4 + i % 2 * 8;
      words[8 * row + i / 2 * 4 + lane % 4] = factor_registers(lanes[lane], form)[i];
    }
  } else {
    read_lines(read, {lanes->a_descriptor}, transposed, first_row, WARP_ROWS, space->packed);
  }
  widen_packed(space, space->a, WARP_ROWS, form.depth, form.a_type, transposed);
  if (form.flags & NEGATED) EACH_STEP(i, WARP_ROWS * form.depth, 1) space->a[i] = -space->a[i];

  u32 count = WARP_ROWS * form.columns();
  bool halves = form.d_type == F16;
  if (lanes->accumulates) {
    halves ? move_sums<u32, true>(space->packed, lanes, form.column_octets)
           : move_sums<u64, true>(space->packed, lanes, form.column_octets);
    widen(space->d, space->packed, count, form.d_type);
  } else {
    host_memset(space->d, 0, count * sizeof(double));
  }
  multiply_accumulate(space->d, space->a, space->b, WARP_ROWS, form.columns(), form.depth);
  narrow(space->packed, space->d, count, form.d_type, form.flags & SATURATED);
  halves ? move_sums<u32, false>(space->packed, lanes, form.column_octets)
         : move_sums<u64, false>(space->packed, lanes, form.column_octets);
}
