// Comparing each access to shared or global memory with the latest ones to the same bytes.
#pragma once

#include "cells.cuh"
#include "clusters.cuh"

// Whether two unordered accesses are both of the kind that threads signal with. Volatile shared
// memory within a warp is not: that is code which counts on lock-step.
HOT bool both_signal(const Touch& touch, const Access& other) {
  u32 strength = touch.strength();
  if (is_weak(strength) || is_weak(other.strength)) return false;
  if (strength != other.strength || is_atomic(strength)) return true;
  if (strength == FLAG) return false;
  return !is_shared(touch.address) || !same_warp(touch.thread, other);
}

// As `precedes`, but under strict checks a plain access must have acquired the earlier one.
HOT bool is_ordered(const Touch& touch, const Access& earlier) {
  if (!precedes(earlier, touch.thread)) return false;
  return !touch.strict() || touch.strength() != PLAIN || has_acquired(touch.thread, earlier);
}

// A race is a fault if it is `certain`, and otherwise a hazard at the site of `read`.
COLD void note_race(const Touch& touch, Event event, const Access& read, const Access& write,
                    bool certain = false) {
  Machine* machine = touch.thread->machine();
  if (Report* hazard = note_hazard(touch.thread, event, read.site, touch.address, touch.size)) {
    name_first(machine, *hazard, read);
    name_other(machine, *hazard, write);
    if (certain || touch.strict()) escalate(machine);
  }
  // The read found nothing written only because it came too early.
  Report* symptom = read.effect == NO_NEWS ? find_hazard(machine, BLANK_READ, read.site) : nullptr;
  if (symptom && symptom->address / LINE == touch.address / LINE) {
    name_other(machine, *symptom, write);
  }
}

// Two signals are atomic with respect to each other only if each one's scope takes in both threads.
HOT void check_scopes(const Touch& touch, const Access& other) {
  if (!is_scoped(touch.strength()) && !is_scoped(other.strength)) return;
  if (!in_other_block(touch.thread, other) || !both_signal(touch, other)) return;
  bool reach_clusters = touch.strength() != BLOCK_ATOMIC && other.strength != BLOCK_ATOMIC;
  if (reach_clusters && is_in_cluster(touch.thread, other.block)) return;
  if (!precedes(other, touch.thread)) note_race(touch, SCOPE_RACE, touch.record(), other, true);
}

// Of a write that precedes the read: whether the read may miss it all the same.
COLD bool may_read_stale_copy(const Touch& touch, const Access& write) {
  if (!write.block || (write.effect == NO_NEWS && !touch.strict())) return false;
  if (touch.mode & READ_ONLY) {
    note_race(touch, READ_ONLY_RACE, touch.record(), write);
    return true;
  }
  if (touch.strength() != PLAIN || !(write.leaves_stale_copy || touch.strict())) return false;
  if (has_acquired(touch.thread, write)) return false;
  note_race(touch, UNACQUIRED_READ, touch.record(), write);
  return true;
}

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
  Thread* thread = touch.thread;
  if (!is_weak(touch.strength())) {
    LOOP for (u32 i = 0; i < 2; ++i) {
      check_scopes(touch, updates[i]);
      updates[i].block = 0;
    }
    return false;
  }
  if (!touch.strict() && !(touch.mode & READ_ONLY)) {
    if (!is_untested(touch.site)) return false;
    if (saw_claim(thread, reads, updates[0])) updates[0].block = updates[1].block = 0;
  }
  LOOP for (u32 i = 0; i < 2; ++i) {
    if (precedes(updates[i], thread)) {
      if (may_read_stale_copy(touch, updates[i])) return true;
    } else if (updates[i].effect == NEWS || touch.strict()) {
      note_race(touch, RACING_READ, touch.record(), updates[i]);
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

HOT bool races_with_write(const Touch& touch, Access& write) {
  if (precedes(write, touch.thread)) return write.block && may_read_stale_copy(touch, write);
  if (both_signal(touch, write)) {
    check_scopes(touch, write);
    // Seen now, so this read stands in for it. A block's atomic stays, for other blocks to meet.
    if (!is_scoped(write.strength)) write.block = 0;
    return false;
  }
  if (!is_news_to(touch.thread, write)) return false;
  note_race(touch, RACING_READ, touch.record(), write);
  return true;
}

// Records a read, and returns those of its bytes whose value it cannot count on.
HOT u64 track_read(const Touch& touch) {
  Line* line = touch.line;
  fit_cells(touch, touch.mode & UPDATE ? line->updates : line->reads, 2);
  if (touch.strength() == PLAIN && minds_caches(touch)) note_early_fetch(touch);
  bool widened = touch.widened();
  u64 racing = 0;
  LOOP for (u32 cell = touch.first_cell(), end = touch.end_cell(); cell < end; ++cell) {
    if (line->writes && !(widened && is_weak(line->writes[cell].strength)) &&
        races_with_write(touch, line->writes[cell])) {
      racing |= touch.cell_bytes(cell);
    }
    if (touch.mode & UPDATE) continue;
    if (line->updates &&
        races_with_updates(touch, &line->reads[2 * cell], &line->updates[2 * cell])) {
      racing |= touch.cell_bytes(cell);
    }
    if (!widened) record_read(touch, cell);
  }
  return racing;
}

// Whether a compiler has had several threads store one value. See Program.
HOT bool is_replica(const Touch& touch, const Access& earlier) {
  return touch.thread->controls->launch.kernel->stores_replicas && touch.site == earlier.site;
}

// Strict checks forbid two writes of one value, unless the user has no say in them.
HOT bool may_repeat(const Touch& touch, const Access& earlier) {
  return !touch.by_the_letter() || is_replica(touch, earlier);
}

HOT void check_overwrite(const Touch& touch, const Access& earlier, bool changed) {
  if (is_ordered(touch, earlier)) return;
  if (both_signal(touch, earlier)) {
    check_scopes(touch, earlier);
    // A thread reads a flag before it changes it. Volatile data it simply overwrites.
    bool is_volatile = touch.strength() == VOLATILE || earlier.strength == VOLATILE;
    if (!(touch.strict() && is_volatile && changed && earlier.effect == NEWS)) return;
  }
  if (changed ? is_replica(touch, earlier) && is_shared(touch.address) : may_repeat(touch, earlier))
    return;
  note_race(touch, changed ? WRITE_RACE : SAME_WRITE_RACE, touch.record(), earlier, true);
}

HOT void check_earlier_read(const Touch& touch, const Access& read) {
  if (is_ordered(touch, read)) return;
  if (both_signal(touch, read)) return check_scopes(touch, read);
  if (!touch.by_the_letter() && was_shuffled(touch.thread, read)) return;
  // No order of threads makes an asynchronous read come late, so no rerun could show this.
  note_race(touch, RACING_READ, read, touch.record(), read.block == ASYNCHRONOUS);
}

// An atomic whose result is tested has seen all the earlier ones, as a ticket has.
HOT void track_update(const Touch& touch, u32 cell, bool changed) {
  Line* line = touch.line;
  Access* updates = &line->updates[2 * cell];
  bool counts = changed || touch.strict();
  LOOP for (u32 i = 0; i < 2; ++i) {
    if (counts || updates[i].effect == NEWS) check_scopes(touch, updates[i]);
  }
  if (!is_untested(touch.site)) {
    updates[1].block = 0;
  } else if (updates[0].effect == NEWS && !precedes(updates[0], touch.thread)) {
    // The reader may be a barrier away from this block's changes, so keep another block's.
    u32 here = touch.thread->block->number;
    bool keep = updates[0].block == here && updates[1].block && updates[1].block != here;
    if (!keep || precedes(updates[1], touch.thread)) updates[1] = updates[0];
  }
  updates[0] = record_write(touch, cell, changed ? NEWS : NO_NEWS);
  // Later atomics of its own block must not hide it from other blocks'.
  if (changed && is_scoped(touch.strength()) && !is_shared(touch.address)) {
    fit_cells(touch, line->writes, 1);
    if (precedes(line->writes[cell], touch.thread)) line->writes[cell] = touch.record(NO_NEWS);
  }
  LOOP for (u32 i = 2 * cell; counts && line->reads && i < 2 * cell + 2; ++i) {
    const Access& read = line->reads[i];
    bool is_hint = is_weak(read.strength) && !is_untested(read.site) && !touch.strict();
    if (!is_hint) check_earlier_read(touch, read);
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
  bool atomic = is_atomic(touch.strength());
  fit_cells(touch, atomic ? line->updates : line->writes, 1 + atomic);
  LOOP for (u32 cell = touch.first_cell(), end = touch.end_cell(); cell < end; ++cell) {
    u64 bytes = touch.cell_bytes(cell);
    if (!(changed & bytes) && touch.widened()) continue;
    if (changed & bytes || touch.strict()) {
      if (line->writes) check_overwrite(touch, line->writes[cell], changed & bytes);
      if (line->updates && !atomic) {
        check_overwrite(touch, line->updates[2 * cell], changed & bytes);
      }
    }
    if (atomic) {
      track_update(touch, cell, changed & bytes);
      continue;
    }
    Access& latest = line->writes[cell];
    Effect effect = NEWS;
    bool repeats = !(bytes & (changed | ~line->initialised));
    if (repeats && may_repeat(touch, latest)) {
      if (just_made(thread, latest)) continue;  // still news to other threads
      effect = effect_of_repeating(thread, latest);
    } else if (line->reads) {
      check_earlier_read(touch, line->reads[2 * cell]);
      check_earlier_read(touch, line->reads[2 * cell + 1]);
    }
    latest = record_write(touch, cell, effect);
  }
  line->initialised |= touch.bytes();
}
