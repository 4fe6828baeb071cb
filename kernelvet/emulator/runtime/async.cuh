// Accesses by asynchronous work: bulk copies, st.async and wgmma.
//
// The work is done at once, but its records precede only the threads that have heard of its
// completion. No order of threads would make it come late, so its races are faults, not hazards.
#pragma once

#include "access.cuh"
#include "proxies.cuh"

constexpr u64 WIDEST_CELL = 16;

// One instruction's work. Neighbouring cells mostly have the same records, so it keeps the latest
// that passed each test.
struct Async {
  Thread* thread;
  Access record;
  u64 key;
  Access visible, earlier, superseded;
  const Fence* fence;
  // For threads of its own block: the time of a fence that it follows, above the thread's
  // warpgroup.
  u32 fenced[WARPGROUP];
};

// Work that is over once the subject of that key has passed `time`. It is too large to return.
COLD void start_async_until(Async& work, Thread* thread, Actor actor, u32 site, u64 key, u32 time) {
  Machine* machine = thread->machine();
  u64 count = machine->completion_count++;
  if (!(count & (count - 1))) {
    auto* grown = make<Completion>(machine, &machine->launch_arena, max(2 * count, 1ull));
    host_memcpy(grown, machine->completions, count * sizeof(Completion));
    machine->completions = grown;
  }
  machine->completions[count] = {key, time, thread->block->number, actor};
  thread->block->informed = true;
  host_memset(&work, 0, sizeof(work));
  work.thread = thread;
  work.record = {ASYNCHRONOUS, UNCACHED, u32(count), u32(thread->index), NEWS, false, site};
  work.key = key;
}

// `group` is how many groups of this subject were committed before the work.
HOT Async start_async(Thread* thread, Actor actor, u32 site, u32 subject, u32 group) {
  Async work;
  start_async_until(work, thread, actor, site, subject_key(thread->block->number, subject), group);
  return work;
}

// The thread has waited for the first `groups` of this subject.
COLD void finish_async(Thread* thread, u32 subject, u32 groups) {
  Machine* machine = thread->machine();
  u64 key = subject_key(thread->block->number, subject);
  if (!groups) return;
  hear(thread, memoised(machine, key, groups, [&] { return make_fact(machine, key, groups); }));
}

// Until the end of its scope, reports name the work and not its thread.
struct Naming {
  Machine* machine;
  Naming(const Async& work) : machine(work.thread->machine()) {
    machine->actor = machine->completions[work.record.time].actor;
  }
  ~Naming() { machine->actor = THREAD; }
};

COLD void fail_async(const Async& work, Event event, u64 address, u64 size, u64 detail = 0) {
  Naming naming(work);
  fail(work.thread, event, work.record.site, address, size, detail);
}

COLD void report_race(const Async& work, Event event, u64 address, const Access& first,
                      const Access& second) {
  note_race({work.thread, nullptr, address, 1}, event, first, second, true);
}

COLD void check_copied(const Async& work, const Access& copy, u64 address);

// Of a write that the work reads.
COLD void check_visible(Async& work, const Access& write, u64 address) {
  Thread* thread = work.thread;
  copy_record(work.visible, write);
  if (write.effect == NO_NEWS && !thread->controls->launch.strict) return;
  if (!precedes(write, thread)) return report_race(work, RACING_READ, address, work.record, write);
  if (write.block == ASYNCHRONOUS) return;
  if (write.strength == UNCACHED) return check_copied(work, write, address);
  if (work.fence && lies_between(write, *work.fence, thread)) return;
  work.fence = find_fence(thread, write, is_shared(address) ? ASYNC_SHARED : ASYNC_GLOBAL);
  if (!work.fence) return report_race(work, UNFENCED_PROXY, address, work.record, write);
  const Access& at = work.fence->at;
  if (at.block == thread->block->number && is_shared(address)) {
    work.fenced[at.thread % WARPGROUP] = at.time << 3 | at.thread / WARPGROUP;
  }
}

// The two commonest ways for a write to shared memory to pass check_visible, told with no call.
HOT bool is_plainly_visible(const Async& work, const Access& write) {
  const Block* block = work.thread->block;
  auto* words = reinterpret_cast<const u32*>(&write);
  if (words[0] != block->number) return false;
  u32 time = words[1] >> 3, writer = words[2] % 1024, fenced = work.fenced[writer % WARPGROUP];
  if (strength_of(words[1]) == UNCACHED) return time < block->synced;
  return time < fenced >> 3 && fenced % 8 == writer / WARPGROUP;
}

HOT void expect_visible(Async& work, const Access& write, u64 address) {
  if (write.block && !same_record(write, work.visible)) check_visible(work, write, address);
}

HOT bool is_earlier(Async& work, const Access& access) {
  if (!access.block || same_record(access, work.earlier)) return true;
  if (!precedes(access, work.thread)) return false;
  copy_record(work.earlier, access);
  return true;
}

// Whether a read will be over by the time that this work is.
HOT bool is_superseded(Async& work, const Access& read) {
  if (!read.block || same_record(read, work.superseded)) return true;
  const Completion* completions = work.thread->machine()->completions;
  bool same_queue = read.block == ASYNCHRONOUS && completions[read.time].key == work.key;
  if (!same_queue && !precedes(read, work.thread)) return false;
  copy_record(work.superseded, read);
  return true;
}

// The part of a range that lies in one line.
struct Piece {
  Line* line;  // null if nothing is there
  u8* data;
  u64 address, size;

  u64 bytes() const { return ~0ull >> (LINE - size) << address % LINE; }
  u32 first_cell() const { return address % LINE >> line->cell_bits; }
  u32 end_cell() const { return (address % LINE + size) >> line->cell_bits; }
  u64 address_of(u32 cell) const { return (address & -LINE) + (cell << line->cell_bits); }
  void fit(Thread* thread, Access*& cells, u32 depth) const {
    u32 bounds = address | size | WIDEST_CELL;
    fit_cells({thread, line, address, bounds & -bounds}, cells, depth);
  }
};

HOT Piece first_piece(Thread* thread, u64 address, u64 size) {
  Machine* machine = thread->machine();
  Piece piece = {nullptr, nullptr, address, min(size, LINE - address % LINE)};
  if (is_shared(address)) {
    i64 offset = locate_shared(machine, local_address(machine, address), piece.size);
    if (offset < 0) return piece;
    Block* owner = owner_of(thread, address);
    piece.line = &owner->lines[u64(offset) / LINE];
    piece.data = owner->shared + offset;
  } else if (Region* region = locate_global(thread, address)) {
    piece.line = find_line(machine, region, address);
    piece.data = region->host + (address - region->base);
  }
  return piece;
}

// Of a cp.async, whose bytes count as unwritten until it is waited for. Compilers put no proxy
// fence after one, and GPUs need none.
COLD void check_copied(const Async& work, const Access& copy, u64 address) {
  Piece piece = first_piece(work.thread, address, 1);
  if (piece.bytes() & ~piece.line->initialised)
    report_race(work, RACING_READ, address, work.record, copy);
}

// How far into a piece its first byte outside every array or tensor is.
COLD u64 first_stray(const Async& work, const Piece& piece) {
  if (piece.line) return __ffsll(piece.bytes() & ~piece.line->spanned) - 1 - piece.address % LINE;
  Machine* machine = work.thread->machine();
  u64 local = local_address(machine, piece.address), inside = 0;
  LOOP while (is_shared(local) && locate_shared(machine, local + inside, 1) >= 0) inside += 1;
  return inside;
}

// For a piece with bytes that are unwritten, or in no tensor.
COLD void read_doubtful_piece(const Async& work, const Piece& piece, u8* to) {
  Thread* thread = work.thread;
  Naming naming(work);
  bool shared = is_shared(piece.address);
  LOOP for (u64 done = 0; done < piece.size; done += 16) {
    Piece part = first_piece(thread, piece.address + done, min(16ull, piece.size - done));
    const u8* seen;
    if (!part.line || (!shared && part.bytes() & ~part.line->spanned)) {
      seen = stray_read(thread, part.address, part.size, work.record.site, UNCACHED,
                        first_stray(work, part));
    } else {
      u64 gaps = shared ? 0 : part.bytes() & ~part.line->element;
      u64 blank = part.bytes() & ~gaps & ~part.line->initialised;
      seen = doubtful_read(thread, part.data, part.address, part.size, work.record.site, gaps,
                           blank, 0);
    }
    host_memcpy(to + done, seen, part.size);
  }
}

HOT void track_async_read(Async& work, const Piece& piece) {
  Line* line = piece.line;
  piece.fit(work.thread, line->reads, 2);
  const Access *writes = line->writes, *updates = line->updates;
  bool is_filled = is_shared(piece.address) && !(piece.bytes() & ~line->initialised);
  u32 cell = piece.first_cell(), end = piece.end_cell();
  LOOP for (Access* reads = &line->reads[2 * cell]; cell < end; ++cell, reads += 2) {
    if (writes && !(is_filled && is_plainly_visible(work, writes[cell]))) {
      expect_visible(work, writes[cell], piece.address_of(cell));
    }
    if (updates) expect_visible(work, updates[2 * cell], piece.address_of(cell));
    copy_record(reads[!is_superseded(work, reads[0])], work.record);
  }
}

// Checks and records a read of shared or global memory, and copies out what it sees.
COLD void read_async(Async& work, u64 address, u64 size, u8* to) {
  bool shared = is_shared(address);
  const Region* region = shared ? nullptr : find_region(work.thread->machine(), address);
  if (region && address >= region->safe_start && address + size <= region->safe_end) {
    return copy_bytes(to, region->host + (address - region->base), size);
  }
  LOOP for (u64 done = 0; done < size;) {
    Piece piece = first_piece(work.thread, address + done, size - done);
    const Line* line = piece.line;
    if (line && (shared || piece.bytes() & line->writable)) track_async_read(work, piece);
    if (line && !(piece.bytes() & ~line->initialised)) {
      copy_bytes(to + done, piece.data, piece.size);
    } else {
      read_doubtful_piece(work, piece, to + done);
    }
    done += piece.size;
  }
}

// The first piece of a range that the work writes.
HOT Piece first_writable_piece(const Async& work, u64 address, u64 size) {
  Piece piece = first_piece(work.thread, address, size);
  if (!piece.line) fail_async(work, STRAY_WRITE, address, piece.size, first_stray(work, piece));
  if (u64 refused = is_shared(address) ? 0 : piece.bytes() & ~piece.line->writable) {
    u64 stray = refused & ~piece.line->element;
    fail_async(work, stray ? STRAY_WRITE : READ_ONLY_WRITE, address, piece.size,
               __ffsll(stray ? stray : refused) - 1 - address % LINE);
  }
  work.thread->machine()->changed = true;
  return piece;
}

// Two writes of one value are a fault only under strict checks.
COLD void check_rewrite(const Async& work, const Piece& piece, u32 cell, const u8* from,
                        const Access& write) {
  u64 address = piece.address_of(cell), start = address - piece.address;
  bool differs = false;
  LOOP for (u64 i = start; i < start + (1 << piece.line->cell_bits); ++i) {
    differs |= from[i] != piece.data[i];
  }
  if (differs || work.thread->controls->launch.strict) {
    report_race(work, differs ? WRITE_RACE : SAME_WRITE_RACE, address, work.record, write);
  }
}

// A thread's read needs no proxy fence before it is overwritten: CUTLASS's pipelines have none.
HOT void expect_reads_over(Async& work, const Piece& piece, u32 cell) {
  Thread* thread = work.thread;
  Access* reads = piece.line->reads;
  LOOP for (u32 i = 2 * cell; reads && i < 2 * cell + 2; ++i) {
    if (is_earlier(work, reads[i])) {
      if (is_shared(piece.address)) reads[i].block = 0;  // which makes room for the next stage's
    } else if (thread->controls->launch.strict || !was_shuffled(thread, reads[i])) {
      report_race(work, RACING_READ, piece.address_of(cell), reads[i], work.record);
    }
  }
}

// Checks, records and makes a write to shared or global memory.
COLD void write_async(Async& work, u64 address, u64 size, const u8* from) {
  LOOP for (u64 done = 0; done < size;) {
    Piece piece = first_writable_piece(work, address + done, size - done);
    Line* line = piece.line;
    piece.fit(work.thread, line->writes, 1);
    LOOP for (u32 cell = piece.first_cell(), end = piece.end_cell(); cell < end; ++cell) {
      Access& write = line->writes[cell];
      if (!is_earlier(work, write)) check_rewrite(work, piece, cell, from + done, write);
      if (Access* updates = line->updates ? &line->updates[2 * cell] : nullptr) {
        if (!is_earlier(work, *updates)) check_rewrite(work, piece, cell, from + done, *updates);
        updates[0].block = updates[1].block = 0;
      }
      expect_reads_over(work, piece, cell);
      copy_record(write, work.record);
    }
    line->initialised |= piece.bytes();
    copy_bytes(piece.data, from + done, piece.size);
    done += piece.size;
  }
}
