// cp.async, which copies a few bytes from global to shared memory.
#pragma once

#include "mbarriers.cuh"
#include "shortcuts.cuh"

HOT bool holds(const u8* data, u64 size, const u64* words) {
  return read_word(data, size) == words[0] && (size < 16 || read_word(data + 8, 8) == words[1]);
}

// An asynchronous copy writes at once, but its bytes count as unwritten until it is waited for.
EXPORT void kv_copy_async(Thread* thread, u64 to, u64 from, u64 size, u64 source_size, u64 site) {
  Block* block = thread->block;
  u64* words = thread->exchange;
  words[0] = words[1] = 0;
  if (source_size && from & (size - 1)) fail(thread, MISALIGNED, site, from, size);
  LOOP for (u64 done = 0, end = min(source_size, size); done < end;) {
    u64 piece = 1 << (31 - __clz(end - done));
    const u8* source = load_weakly(thread, from + done, piece, site, UNCACHED);
    copy_bytes(reinterpret_cast<u8*>(words) + done, source, piece);
    done += piece;
  }
  i64 offset = locate_shared(thread->machine(), to, size);
  if (offset < 0) fail(thread, STRAY_WRITE, site, to, size);
  Touch touch = {thread, &block->lines[u64(offset) / LINE], to, u32(size)};
  bool changes_nothing =
      holds(block->shared + offset, size, words) && !(touch.bytes() & ~touch.line->initialised);
  store_weakly(thread, to, words[0], words[1], size, site | UNCACHED << 32);
  if (changes_nothing) return;
  touch.line->initialised &= ~touch.bytes();
  AsyncCopy* copy = block->spare_copies;
  if (copy) {
    block->spare_copies = copy->next;
  } else {
    copy = make<AsyncCopy>(thread->machine(), &block->arena);
  }
  *copy = {nullptr, to, {words[0], words[1]}, u32(size), u32(site), thread->copy_group};
  (thread->oldest_copy ? thread->newest_copy->next : thread->oldest_copy) = copy;
  thread->newest_copy = copy;
}

EXPORT void kv_commit_copies(Thread* thread) { ++thread->copy_group; }

// On a GPU the copy may land after the other write, even if that is its own thread's.
COLD void report_overwritten(Thread* thread, const AsyncCopy* copy, u64 offset) {
  const u8* data = thread->block->shared + offset;
  u64 first = 0;
  LOOP while (data[first] == reinterpret_cast<const u8*>(copy->words)[first]) first += 1;
  Touch touch = {thread, &thread->block->lines[offset / LINE], copy->address + first, 1};
  const Line* line = touch.line;
  const Access& write = line->writes[touch.first_cell()];
  bool was_updated = line->updates && write.site == copy->site;
  note_race(touch, COPY_OVERWRITTEN, access_at(thread, copy->site),
            was_updated ? line->updates[2 * touch.first_cell()] : write, true);
}

// Stores the bytes of the thread's oldest copy again, now as written.
HOT const AsyncCopy* finish_copy(Thread* thread) {
  Block* block = thread->block;
  AsyncCopy* copy = thread->oldest_copy;
  u64 offset = locate_shared(thread->machine(), copy->address, copy->size);
  const u8* data = block->shared + offset;
  if (!holds(data, copy->size, copy->words)) report_overwritten(thread, copy, offset);
  u64 high = copy->size == 16 ? read_word(data + 8, 8) : 0;
  store_weakly(thread, copy->address, read_word(data, copy->size), high, copy->size,
               copy->site | UNCACHED << 32);
  thread->oldest_copy = copy->next;
  copy->next = block->spare_copies;
  return block->spare_copies = copy;
}

EXPORT void kv_await_copies(Thread* thread, u64 groups_left) {
  LOOP while (thread->oldest_copy &&
              thread->copy_group - thread->oldest_copy->group > groups_left) {
    finish_copy(thread);
  }
  if (u32 time = thread->copies_signalled) {
    learn_fact(thread, &thread->knowledge, FIRST_COPIES_SUBJECT + thread->index, time);
    thread->block->informed = true;
  }
}

// cp.async.mbarrier.arrive. The copies are over only for those who wait for the object's phase.
EXPORT void kv_signal_copies(Thread* thread, u64 address, u64 count, u64 site) {
  Block* block = thread->block;
  u32 subject = FIRST_COPIES_SUBJECT + thread->index;
  Async copies = start_async(thread, COPY, site, subject, block->now);
  LOOP while (thread->oldest_copy) {
    const AsyncCopy* copy = finish_copy(thread);
    u64 offset = locate_shared(thread->machine(), copy->address, copy->size);
    Touch touch = {thread, &block->lines[offset / LINE], copy->address, copy->size};
    LOOP for (u32 cell = touch.first_cell(); cell < touch.end_cell(); ++cell) {
      touch.line->writes[cell].block = ASYNCHRONOUS;
      touch.line->writes[cell].time = copies.record.time;
    }
  }
  u32 time = thread->copies_signalled = ++block->now;
  Mbarrier* barrier = find_mbarrier(thread, address, site);
  barrier->arriving = add_fact(thread, barrier->arriving, subject, time);
  kv_arrive(thread, address, count, 0, false, true, site);
}
