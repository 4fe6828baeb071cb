// Copies that combine each element with the one at their destination, atomically.
#pragma once

#include "async.cuh"

HOT u32 element_bytes(u32 type) {
  if (type == MAP_U8) return 1;
  if (type == MAP_U16 || type == MAP_F16 || type == MAP_BF16) return 2;
  return type == MAP_U64 || type == MAP_S64 || type == MAP_F64 ? 8 : 4;
}

#define BINARY(instruction, type, constraint)                                             \
  [&] {                                                                                   \
    type result;                                                                          \
    asm(instruction : "=" constraint(result) : constraint(type(a)), constraint(type(b))); \
    return u64(result);                                                                   \
  }()

COLD u64 combine(u32 reduction, u32 type, u64 a, u64 b) {
  switch (type) {
    case MAP_F16:
      return reduction == ADD   ? BINARY("add.rn.f16 %0, %1, %2;", u16, "h")
             : reduction == MIN ? BINARY("min.f16 %0, %1, %2;", u16, "h")
                                : BINARY("max.f16 %0, %1, %2;", u16, "h");
    case MAP_BF16:
      return reduction == ADD
                 ? BINARY("{ .reg .b16 one; mov.b16 one, 0x3f80; fma.rn.bf16 %0, %1, one, %2; }",
                          u16, "h")
             : reduction == MIN ? BINARY("min.bf16 %0, %1, %2;", u16, "h")
                                : BINARY("max.bf16 %0, %1, %2;", u16, "h");
    case MAP_F32:
    case MAP_TF32:
      return BINARY("add.rn.f32 %0, %1, %2;", u32, "r");
    case MAP_F32_FTZ:
    case MAP_TF32_FTZ:
      return BINARY("add.rn.ftz.f32 %0, %1, %2;", u32, "r");
    case MAP_F64:
      return BINARY("add.rn.f64 %0, %1, %2;", u64, "l");
  }
  bool less = type == MAP_S32 ? int(a) < int(b) : type == MAP_S64 ? i64(a) < i64(b) : a < b;
  return reduction == ADD   ? a + b
         : reduction == MIN ? (less ? a : b)
         : reduction == MAX ? (less ? b : a)
         : reduction == INC ? (less ? a + 1 : 0)
         : reduction == DEC ? (a - 1 < b ? a - 1 : b)
         : reduction == AND ? a & b
         : reduction == OR  ? a | b
                            : a ^ b;
}

// As write_async, with a reduction.
COLD void reduce_async(Async& work, u64 address, u64 size, const u8* from, u32 reduction,
                       u32 type) {
  if (reduction == REPLACE) return write_async(work, address, size, from);
  Access update = work.record;
  update.strength = ATOMIC;
  update.site |= 1;  // nothing tests its result
  u32 step = element_bytes(type);
  LOOP for (u64 done = 0; done < size;) {
    Piece piece = first_writable_piece(work, address + done, size - done);
    Line* line = piece.line;
    piece.fit(work.thread, line->updates, 2);
    LOOP for (u32 cell = piece.first_cell(), end = piece.end_cell(); cell < end; ++cell) {
      if (line->writes) expect_visible(work, line->writes[cell], piece.address_of(cell));
      expect_reads_over(work, piece, cell);
      Access* updates = &line->updates[2 * cell];
      if (!is_superseded(work, updates[0])) updates[1] = updates[0];
      updates[0] = update;
    }
    alignas(16) u8 old[LINE];
    if (piece.bytes() & ~line->initialised) {
      read_doubtful_piece(work, piece, old);
    } else {
      host_memcpy(old, piece.data, piece.size);
    }
    LOOP for (u64 i = 0; i < piece.size; i += step) {
      u64 value =
          combine(reduction, type, read_word(old + i, step), read_word(from + done + i, step));
      write_words(piece.data + i, step, value, 0);
    }
    line->initialised |= piece.bytes();
    done += piece.size;
  }
}
