// Comparing each access to shared or global memory with the latest ones to the same bytes.
#pragma once

#include "order.cuh"

// One load or store, and the line that it falls in.
struct Touch {
  Thread* thread;
  Line* line;
  u64 address;
  u32 size, site, strength;

  u64 bytes() const { return ((1ull << size) - 1) << (address % LINE); }
  u32 first_cell() const { return address % LINE >> line->cell_bits; }
  u32 end_cell() const { return (address % LINE + size) >> line->cell_bits; }
  u64 cell_bytes(u32 cell) const {
    return ((1ull << (1 << line->cell_bits)) - 1) << (cell << line->cell_bits);
  }
  Access record(Effect effect = NEWS) const {
    return {thread->block->number, thread->block->now, u32(thread->index), strength, effect, site};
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
  // Which part an atomic changed is not known, and a packed counter's neighbours may be final.
  LOOP for (u32 i = 0; line->updates && i < 2 * LINE >> bits; ++i) {
    line->updates[i].effect = NO_NEWS;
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

// Whether two unordered accesses are both of the kind that threads signal with. Volatile shared
// memory within a warp is not: that is code which counts on lock-step.
HOT bool both_signal(const Touch& touch, const Access& other) {
  if (touch.strength == PLAIN || other.strength == PLAIN) return false;
  if (touch.strength != other.strength || touch.strength == ATOMIC) return true;
  if (touch.strength == FLAG) return false;
  return !is_shared(touch.address) || !same_warp(touch.thread, other);
}

COLD void note_race(Thread* thread, u64 address, u32 size, const Access& read,
                    const Access& write) {
  Report* hazard = note_hazard(thread, RACING_READ, read.site, address, size);
  if (hazard) {
    hazard->block = read.block;
    hazard->thread = read.thread;
    name_other(*hazard, write);
  }
  // The read found nothing written only because it came too early.
  Report* symptom =
      read.effect == NO_NEWS ? find_hazard(thread->machine(), BLANK_READ, read.site) : nullptr;
  if (symptom && symptom->address / LINE == address / LINE) name_other(*symptom, write);
}

// Whether the value read at this site only goes on to a result. See ptx/flow.py.
HOT bool is_untested(u32 site) { return site & 1; }

// Whether the thread made this access since its block's latest barrier.
HOT bool just_made(const Thread* thread, const Access& access) {
  const Block* block = thread->block;
  return access.block == block->number && access.thread == thread->index &&
         access.time >= block->synced;
}

// Whether the thread has just tested a cell that another claimed, as on finding its key in a table.
HOT bool saw_claim(const Thread* thread, const Access* reads, const Access& update) {
  const Access& read = reads[!just_made(thread, reads[0])];
  return just_made(thread, read) && !is_untested(read.site) && !is_untested(update.site);
}

// Whether an unordered atomic changed the cell, and this read takes the value for a final one.
COLD bool races_with_updates(const Touch& touch, const Access* reads, Access* updates) {
  bool untested = is_untested(touch.site);
  if (touch.strength != PLAIN || (untested && saw_claim(touch.thread, reads, updates[0]))) {
    updates[0].block = updates[1].block = 0;
  }
  if (!untested) return false;
  LOOP for (u32 i = 0; i < 2; ++i) {
    if (updates[i].effect == NEWS && !precedes(updates[i], touch.thread)) {
      Access read = touch.record();
      note_race(touch.thread, touch.address, touch.size, read, updates[i]);
      return true;
    }
  }
  return false;
}

// Of a write that does not precede the read. One that it repeats might, and those are not kept.
HOT bool is_news_to(const Thread* reader, const Access& write) {
  if (write.effect == NEWS) return true;
  if (write.effect == NO_NEWS || reader->knowledge.facts) return false;
  if (write.effect == NEWS_OF_ONE_WARP) return !same_warp(reader, write);
  return write.block != reader->block->number || reader->warp->repeated <= reader->block->synced;
}

// Records a read, and returns those of its bytes that an unordered thread wrote.
HOT u64 track_read(const Touch& touch, bool recorded) {
  Line* line = touch.line;
  Thread* thread = touch.thread;
  if (recorded) {
    fit_cells(touch, line->reads, 2);
  } else {
    fit_cells(touch, line->updates, 2);
  }
  u64 racing = 0;
  LOOP for (u32 cell = touch.first_cell(), end = touch.end_cell(); cell < end; ++cell) {
    if (line->writes) {
      Access& write = line->writes[cell];
      if (!precedes(write, thread)) {
        if (both_signal(touch, write)) {
          write.block = 0;  // seen now, so this read stands in for it
        } else if (is_news_to(thread, write)) {
          racing |= touch.cell_bytes(cell);
          Access read = touch.record();
          note_race(thread, touch.address, touch.size, read, write);
        }
      }
    }
    if (!recorded) continue;
    Access* reads = &line->reads[2 * cell];
    if (line->updates && races_with_updates(touch, reads, &line->updates[2 * cell])) {
      racing |= touch.cell_bytes(cell);
    }
    // The first slot keeps the oldest read that is still unordered; the second, the latest.
    bool blank = touch.cell_bytes(cell) & ~line->initialised;
    reads[!precedes(reads[0], thread)] = touch.record(blank ? NO_NEWS : NEWS);
  }
  return racing;
}

COLD bool is_replica(Thread* thread, u64 address, u32 site, const Access& earlier) {
  const Kernel* kernel = thread->machine()->launch.kernel;
  return kernel->stores_replicas && is_shared(address) && site == earlier.site;
}

HOT void check_overwrite(const Touch& touch, const Access& earlier) {
  if (!precedes(earlier, touch.thread) && !both_signal(touch, earlier) &&
      !is_replica(touch.thread, touch.address, touch.site, earlier)) {
    fail_or_note(touch.thread, WRITE_RACE, touch.site, touch.address, touch.size, 0, &earlier);
  }
}

HOT void check_earlier_read(const Touch& touch, const Access& read) {
  if (!precedes(read, touch.thread) && !both_signal(touch, read)) {
    Access write = touch.record();
    note_race(touch.thread, touch.address, touch.size, read, write);
  }
}

// An atomic whose result is tested has seen all the earlier ones, as a ticket has.
HOT void track_update(const Touch& touch, u32 cell, bool changed) {
  Access* updates = &touch.line->updates[2 * cell];
  if (!is_untested(touch.site)) {
    updates[1].block = 0;
  } else if (updates[0].effect == NEWS && !precedes(updates[0], touch.thread)) {
    // The reader may be a barrier away from this block's changes, so keep another block's.
    u32 here = touch.thread->block->number;
    bool keep = updates[0].block == here && updates[1].block && updates[1].block != here;
    if (!keep || precedes(updates[1], touch.thread)) updates[1] = updates[0];
  }
  updates[0] = touch.record(changed ? NEWS : NO_NEWS);
  if (!changed || !touch.line->reads) return;
  LOOP for (u32 i = 2 * cell; i < 2 * cell + 2; ++i) {
    if (is_untested(touch.line->reads[i].site)) check_earlier_read(touch, touch.line->reads[i]);
  }
}

// For a write that leaves the bytes as `latest` did.
COLD Effect effect_of_repeating(Thread* thread, const Access& latest) {
  Block* block = thread->block;
  bool recent = latest.block == block->number && latest.time >= block->synced;
  if (!recent || latest.effect == NO_NEWS) return NO_NEWS;
  if (latest.effect != NEWS_OF_WARPS && same_warp(thread, latest)) return NEWS_OF_ONE_WARP;
  thread->warp->repeated = block->warps[latest.thread / WARP].repeated = block->now + 1;
  return NEWS_OF_WARPS;
}

// Records a write that alters the bytes in `changed`. Atomics have their own record, so that one
// does not hide the plain write before it, and so that a hint never races with them.
HOT void track_write(const Touch& touch, u64 changed) {
  Line* line = touch.line;
  Thread* thread = touch.thread;
  bool atomic = touch.strength == ATOMIC;
  fit_cells(touch, atomic ? line->updates : line->writes, 1 + atomic);
  LOOP for (u32 cell = touch.first_cell(), end = touch.end_cell(); cell < end; ++cell) {
    u64 bytes = touch.cell_bytes(cell);
    if (changed & bytes) {
      if (line->writes) check_overwrite(touch, line->writes[cell]);
      if (line->updates && !atomic) check_overwrite(touch, line->updates[2 * cell]);
    }
    if (atomic) {
      track_update(touch, cell, changed & bytes);
      continue;
    }
    Access& latest = line->writes[cell];
    Effect effect = NEWS;
    if (!(bytes & (changed | ~line->initialised))) {
      if (just_made(thread, latest)) continue;  // still news to other threads
      effect = effect_of_repeating(thread, latest);
    } else if (line->reads) {
      check_earlier_read(touch, line->reads[2 * cell]);
      check_earlier_read(touch, line->reads[2 * cell + 1]);
    }
    latest = touch.record(effect);
  }
  line->initialised |= touch.bytes();
}
