// The record of the latest accesses to each line of shared or global memory.
#pragma once

#include "order.cuh"

HOT u32 strength_of(u32 mode) { return mode % UPDATE; }

HOT bool is_weak(u32 strength) { return strength <= UNCACHED; }

HOT bool is_atomic(u32 strength) { return strength >= BLOCK_ATOMIC; }

HOT bool is_scoped(u32 strength) { return is_atomic(strength) && strength != ATOMIC; }

// Whether the value read at this site only goes on to a result. See ptx/flow.py.
HOT bool is_untested(u32 site) { return site & 1; }

// One load or store, and the line that it falls in.
struct Touch {
  Thread* thread;
  Line* line;
  u64 address;
  u32 size, site, mode;

  u32 strength() const { return strength_of(mode); }
  bool strict() const { return thread->controls->launch.strict; }
  // cub and cooperative groups use idioms that strict checks forbid, and the user has no say.
  bool by_the_letter() const { return strict() && !(mode & IN_LIBRARY); }
  // Whether it may only be passing over cells that belong to its neighbours.
  bool widened() const { return mode & MAY_BE_WIDENED && size > 1u << line->cell_bits; }
  u64 bytes() const { return ((1ull << size) - 1) << (address % LINE); }
  u32 first_cell() const { return address % LINE >> line->cell_bits; }
  u32 end_cell() const { return (address % LINE + size) >> line->cell_bits; }
  u64 cell_bytes(u32 cell) const {
    return ((1ull << (1 << line->cell_bits)) - 1) << (cell << line->cell_bits);
  }
  Access record(Effect effect = NEWS) const {
    const Block* block = thread->block;
    return {block->number, strength(), block->now, u32(thread->index), effect, false, site};
  }
};

COLD Access* make_cells(Thread* thread, u64 address, u32 count) {
  Machine* machine = thread->machine();
  Arena* arena = is_shared(address) ? &thread->block->arena : &machine->launch_arena;
  return make<Access>(machine, arena, count);
}

COLD Access* split(Thread* thread, u64 address, Access* cells, u32 depth, u32 from, u32 to) {
  if (!cells) return nullptr;
  Access* finer = make_cells(thread, address, depth * LINE >> to);
  LOOP for (u32 i = 0; i < depth * LINE >> to; ++i) {
    finer[i] = cells[(i / depth >> (from - to)) * depth + i % depth];
  }
  return finer;
}

COLD void narrow_cells(Thread* thread, Line* line, u64 address, u32 bits) {
  line->writes = split(thread, address, line->writes, 1, line->cell_bits, bits);
  line->reads = split(thread, address, line->reads, 2, line->cell_bits, bits);
  line->updates = split(thread, address, line->updates, 2, line->cell_bits, bits);
  line->cell_bits = bits;
  // Which part an atomic meant is not known, and a packed counter's neighbours may be final.
  LOOP for (u32 i = 0; i < 2 * LINE >> bits; ++i) {
    if (line->updates) line->updates[i].effect = NO_NEWS;
    if (bits >= 2) continue;  // or it may have been widened
    if (line->updates && !is_untested(line->updates[i].site)) line->updates[i].block = 0;
    if (line->reads && is_atomic(line->reads[i].strength)) line->reads[i].block = 0;
  }
}

// Makes `cells` exist, and all the line's cells no wider than this access.
HOT void fit_cells(const Touch& touch, Access*& cells, u32 depth) {
  Line* line = touch.line;
  if (!cells && !line->writes && !line->reads && !line->updates) {
    line->cell_bits = __ffs(touch.size) - 1;
  } else if (touch.size < 1u << line->cell_bits) {
    narrow_cells(touch.thread, line, touch.address, __ffs(touch.size) - 1);
  }
  if (!cells) cells = make_cells(touch.thread, touch.address, depth * LINE >> line->cell_bits);
}

// Without a fence, another block's read races with a write whatever the caches hold.
HOT bool minds_caches(const Touch& touch) {
  return !is_shared(touch.address) && touch.thread->controls->launch.kernel->has_fences;
}

// A cached read fetches its whole sector, and may do so before any write that is not ordered first.
COLD void note_early_fetch(const Touch& touch) {
  auto mark = [&](Access* cells, u32 depth) {
    u32 count = depth * SECTOR >> touch.line->cell_bits, sector = touch.address % LINE / SECTOR;
    LOOP for (u32 i = sector * count; cells && i < (sector + 1) * count; ++i) {
      if (in_other_block(touch.thread, cells[i]) && !precedes(cells[i], touch.thread)) {
        cells[i].leaves_stale_copy = true;
      }
    }
  };
  mark(touch.line->writes, 1);
  mark(touch.line->updates, 2);
}

// Whether an earlier read may have left the cell's sector in an L1 cache that this write misses.
// A plain write keeps its own block's cache up to date, and an atomic does not.
COLD bool may_be_cached(const Touch& touch, u32 cell) {
  const Line* line = touch.line;
  u32 sector = (cell << line->cell_bits) / SECTOR, slots = 2 * SECTOR >> line->cell_bits;
  if (line->cached >> sector & 1) return true;
  u32 updated_block = is_atomic(touch.strength()) ? 0 : touch.thread->block->number;
  LOOP for (u32 i = sector * slots; i < (sector + 1) * slots; ++i) {
    const Access& read = line->reads[i];
    if (read.block && read.block != updated_block && read.strength == PLAIN) return true;
  }
  return false;
}

HOT Access record_write(const Touch& touch, u32 cell, Effect effect) {
  Access write = touch.record(effect);
  write.leaves_stale_copy = touch.line->reads && minds_caches(touch) && may_be_cached(touch, cell);
  return write;
}

// The first slot keeps the oldest read that is still unordered; the second, the latest.
HOT void record_read(const Touch& touch, u32 cell) {
  Line* line = touch.line;
  Access* reads = &line->reads[2 * cell];
  Access& slot = reads[!precedes(reads[0], touch.thread)];
  if (slot.block && slot.strength == PLAIN && in_other_block(touch.thread, slot)) {
    line->cached |= 1 << touch.address % LINE / SECTOR;
  }
  slot = touch.record(touch.cell_bytes(cell) & ~line->initialised ? NO_NEWS : NEWS);
}
