// Loads, stores and fences: what translated code calls for each access to memory.
#pragma once

#include "arrays.cuh"
#include "footprints.cuh"
#include "races.cuh"
#include "releases.cuh"
#include "scheduler.cuh"

constexpr u8 BLANK_BYTE = 0xcd;  // what unwritten shared and local memory holds

// A thread is taken to be waiting once its polls add up to this. Seeing the same value at the same
// address counts for far more than any other volatile or atomic read.
constexpr u32 PATIENCE = 4096;
constexpr u32 REPEATED_POLL = 1024;

EXPORT const u8* kv_load(Thread* thread, u64 address, u64 size, u64 site, u64 mode);

// Returns only if the fault is tolerated. The bytes that are out of bounds then read as zero.
COLD const u8* stray_read(Thread* thread, u64 address, u64 size, u64 site, u64 mode,
                          u64 first_stray = 0) {
  Machine* machine = thread->machine();
  Event event = mode & UPDATE ? STRAY_WRITE : STRAY_READ;
  if (Report* hazard = note_hazard(thread, event, site, address, size)) {
    hazard->detail = first_stray;
    escalate(machine);
  }
  u64 low = poisons(machine, site) ? machine->launch.poison : 0, high = 0;
  LOOP for (u64 i = size > 1 ? size : 0; i--;) {
    high = high << 8 | low >> 56;
    low = low << 8 | *kv_load(thread, address + i, 1, site, PLAIN);
  }
  thread->scratch[0] = low;
  thread->scratch[1] = high;
  return reinterpret_cast<u8*>(thread->scratch);
}

// Notes what is doubtful about a read, and returns the bytes that it is to see. The masks have a
// bit for each byte of the line.
COLD const u8* doubtful_read(Thread* thread, const u8* data, u64 address, u64 size, u64 site,
                             u64 gaps, u64 blank, u64 racing) {
  u64 line = address & -LINE;
  if (gaps) note_hazard(thread, GAP_READ, site, line + __ffsll(gaps) - 1, size);
  if (blank) note_hazard(thread, BLANK_READ, site, line + __ffsll(blank) - 1, size);
  u64 replaced = is_shared(address) || address >> REGION_BITS == LOCAL_REGION ? blank : 0;
  u8 replacement = BLANK_BYTE;
  if (poisons(thread->machine(), site)) {
    replaced = gaps | blank | racing;
    replacement = thread->controls->launch.poison;
  }
  u8* seen = reinterpret_cast<u8*>(thread->scratch);
  LOOP for (u64 i = 0; i < size; ++i) {
    seen[i] = replaced >> (address % LINE + i) & 1 ? replacement : data[i];
  }
  return seen;
}

HOT void poll(Thread* thread) {
  if (++thread->polls >= PATIENCE) park(thread);
}

COLD void watch(Thread* thread, u64 address, u64 value) {
  if (address == thread->polled_address) {
    if (value == thread->polled_value) thread->polls += REPEATED_POLL;
    if (value != thread->polled_value) thread->block->cluster->idle_stalls = 0;
  }
  thread->polled_address = address;
  thread->polled_value = value;
  if (thread->machine()->releases.count) observe(thread, address);
}

// Sets the touch's line and returns its bytes, or null outside every shared array. A widened atomic
// need only overlap one: `outside` then has a bit for each of its other bytes.
HOT u8* find_shared(Touch& touch, u64* outside) {
  Thread* thread = touch.thread;
  Machine* machine = thread->machine();
  Block* owner = owner_of(thread, touch.address);
  u64 local = local_address(machine, touch.address);
  i64 offset = locate_shared(machine, local, touch.size);
  if (offset < 0 && touch.mode & MAY_BE_WIDENED) {
    u64 inside;
    offset = locate_overlap(machine, local, touch.size, &inside);
    *outside = touch.bytes() & ~inside;
  }
  if (offset < 0) return nullptr;
  if (owner != thread->block) visit(thread, owner, touch.address, access_at(thread, touch.site));
  touch.line = &owner->lines[u64(offset) / LINE];
  return owner->shared + offset;
}

COLD const u8* tracked_load(Thread* thread, u64 address, u64 size, u64 site, u64 mode) {
  Machine* machine = thread->machine();
  if (mode & CARRIES_DATA && machine->launch.strict) mode = UNCACHED;
  bool weak = is_weak(strength_of(mode));
  if (!weak) poll(thread);
  Touch touch = {thread, nullptr, address, u32(size), u32(site), u32(mode)};
  u64 bytes = touch.bytes(), gaps = 0;
  const u8* data;
  bool writable = true;
  if (is_shared(address)) {
    data = find_shared(touch, &gaps);
    if (!data) return stray_read(thread, address, size, site, mode);
  } else {
    Region* region = locate_global(thread, address);
    if (!region) return stray_read(thread, address, size, site, mode);
    data = region->host + (address - region->base);
    touch.line = find_line(machine, region, address);
    u64 outside = bytes & ~touch.line->spanned;
    if (outside && !(mode & MAY_BE_WIDENED && bytes & touch.line->element)) {
      return stray_read(thread, address, size, site, mode, __ffsll(outside) - 1 - address % LINE);
    }
    gaps = bytes & ~touch.line->element;
    writable = bytes & touch.line->writable;
    if (weak) thread->polled_address = 0;
  }
  if (!weak) watch(thread, address, read_word(data, size));
  u64 blank = bytes & ~gaps & ~touch.line->initialised;
  u64 racing = writable ? track_read(touch) : 0;
  if (gaps | blank | racing)
    return doubtful_read(thread, data, address, size, site, gaps, blank, racing);
  return data;
}

// Returns where the bytes are. UPDATE is the first half of an atomic; kv_store is the second.
EXPORT const u8* kv_load(Thread* thread, u64 address, u64 size, u64 site, u64 mode) {
  Machine* machine = thread->machine();
  if (address & (size - 1)) fail(thread, MISALIGNED, site, address, size, mode & UPDATE);
  u64 number = address >> REGION_BITS;
  if (number == LOCAL_REGION) {
    const Frame* frame = locate_frame(thread, address, size);
    if (!frame) return stray_read(thread, address, size, site, mode);
    u64 offset = offset_in_slot(address);
    u64 blank = ((1ull << size) - 1) << (offset % LINE) & ~written_bits(*frame)[offset / LINE];
    const u8* data = frame->data + offset;
    return blank ? doubtful_read(thread, data, address, size, site, 0, blank, 0) : data;
  }
  if (number == CONSTANT_REGION) {
    const u8* data = locate_constant(machine, address, size);
    return data ? data : stray_read(thread, address, size, site, mode);
  }
  return tracked_load(thread, address, size, site, mode);
}

// For a write that is not wholly to writable elements. A widened atomic may leave the other bytes
// as it `found` them: the word is then returned with those bytes as they are in memory.
COLD u64 confine_write(const Touch& touch, const u8* data, u64 word, u64 found) {
  u32 first = touch.address % LINE;
  u64 foreign = (touch.bytes() & ~touch.line->writable) >> first, refused = foreign;
  if (touch.mode & MAY_BE_WIDENED && touch.bytes() & touch.line->writable) {
    refused &= nonzero_bytes(word ^ found);
  }
  if (refused) {
    u64 stray = refused & ~touch.line->element >> first;
    fail(touch.thread, stray ? STRAY_WRITE : READ_ONLY_WRITE, touch.site, touch.address, touch.size,
         __ffsll(stray ? stray : refused) - 1);
  }
  EACH_BIT(byte, foreign) word = word & ~(0xffull << 8 * byte) | u64(data[byte]) << 8 * byte;
  return word;
}

// An atomic update passes the value that it found as `high`.
EXPORT void kv_store(Thread* thread, u64 address, u64 low, u64 high, u64 size, u64 site_and_mode) {
  Machine* machine = thread->machine();
  u32 site = site_and_mode, mode = site_and_mode >> 32;
  if (address & (size - 1)) fail(thread, MISALIGNED, site, address, size, true);
  if (address >> REGION_BITS == LOCAL_REGION) {
    const Frame* frame = locate_frame(thread, address, size);
    if (!frame) fail(thread, STRAY_WRITE, site, address, size);
    u64 offset = offset_in_slot(address);
    written_bits(*frame)[offset / LINE] |= ((1ull << size) - 1) << (offset % LINE);
    return write_words(frame->data + offset, size, low, high);
  }
  if (thread->just_fenced) {
    // Fenced and volatile, it is a signal even within a warp.
    if (mode == VOLATILE && is_shared(address)) mode = ATOMIC;
    if (strength_of(mode) == PLAIN && !machine->launch.strict) mode = FLAG;
    thread->just_fenced = false;
  }
  Touch touch = {thread, nullptr, address, u32(size), site, mode};
  u8* data;
  if (is_shared(address)) {
    u64 outside = 0;
    data = find_shared(touch, &outside);
    if (!data || nonzero_bytes(low ^ high) << address % LINE & outside)
      fail(thread, STRAY_WRITE, site, address, size);
  } else {
    Region* region = locate_global(thread, address);
    if (!region) fail(thread, STRAY_WRITE, site, address, size);
    data = region->host + (address - region->base);
    touch.line = find_line(machine, region, address);
    if (touch.bytes() & ~touch.line->writable) low = confine_write(touch, data, low, high);
  }
  u64 changed = nonzero_bytes(read_word(data, size) ^ low);
  if (size == 16) changed |= nonzero_bytes(read_word(data + 8, 8) ^ high) << 8;
  if (mode & MAY_BE_WIDENED) changed &= nonzero_bytes(low ^ high);
  u64 blank = touch.bytes() & ~touch.line->initialised;
  track_write(touch, changed << (address % LINE));
  write_words(data, size, low, high);
  if (!changed && !blank) return;  // as after a failed compare-and-swap
  machine->changed = true;
  if (!is_weak(touch.strength()) && thread->knowledge.fenced[BLOCK_SCOPE])
    release(thread, address, low);
  if (mode & MAY_LOCK && machine->launch.strict) {
    thread->lock = {address, high};
    thread->holds_lock = true;
  }
}

// The releasing half of a fence, or of a write.
EXPORT void kv_fence(Thread* thread, u64 scope) {
  poll(thread);
  u32 time = ++thread->block->now;
  LOOP for (u32 covered = 0; covered <= scope; ++covered) thread->knowledge.fenced[covered] = time;
  thread->just_fenced = thread->block->informed = true;
}

EXPORT void kv_sleep(Thread* thread) {
  thread->polls += REPEATED_POLL;
  poll(thread);
}

// Lends `storage` to the thread as a local array, and returns its local address.
EXPORT u64 kv_push_frame(Thread* thread, u8* storage, u64 size, u64 label, u64 written) {
  u64 slot = thread->frame_count++;
  Frame frame = thread->frames[slot] = {storage, u32(size), u32(label)};
  LOOP for (u64 i = 0; i * LINE < size; ++i) written_bits(frame)[i] = written ? ~0ull : 0;
  return slot << SLOT_BITS | 1ull << (SLOT_BITS - 1);
}
