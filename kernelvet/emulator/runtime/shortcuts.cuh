// Plain loads and stores of each size. Where one is plainly in order they only record it, with no
// call; all else goes to kv_load and kv_store, which alone decide what is wrong.
#pragma once

#include "access.cuh"

struct Spot {
  u8* data;
  Line* line;  // null if the access needs a closer look
};

template <u32 SIZE>
HOT Spot find_shared_spot(const Thread* thread, u64 address) {
  i64 offset = locate_shared(thread->machine(), address, SIZE);
  if (offset < 0) return {};
  return {thread->block->shared + offset, &thread->block->lines[u64(offset) / LINE]};
}

HOT Spot find_global_spot(const Machine* machine, Region* region, u64 address) {
  if (__builtin_expect(region->recent_key != address / PAGE, false)) {
    auto* page = static_cast<Page*>(find(region->pages, address / PAGE));
    if (!page) return {};
    region->recent_key = address / PAGE;
    region->recent_page = page;
  }
  if (!is_prepared(machine, region->recent_page, address)) return {};
  return {region->host + (address - region->base), line_in(region->recent_page, address)};
}

// `*access = touch.record()`, a word at a time: NVRTC would store the bit-fields byte by byte.
HOT void stamp(Access* access, const Touch& touch) {
  const Thread* thread = touch.thread;
  u32 block = thread->block->number, now = thread->block->now, index = thread->index;
  auto* words = reinterpret_cast<u32*>(access);
  words[0] = block;
  words[1] = touch.strength() | now << 3;
  words[2] = index | touch.site << (32 - SITE_BITS);
}

template <u32 SIZE>
HOT const u8* try_load(Thread* thread, u64 address, u32 site, u32 mode) {
  if (address % SIZE) return nullptr;
  Touch touch = {thread, nullptr, address, SIZE, site, mode};
  Spot spot = {};
  if (Region* region = numbered_region(thread->machine(), address)) {
    thread->polled_address = 0;
    if (address >= region->safe_start && address + SIZE <= region->safe_end) {
      return region->host + (address - region->base);
    }
    spot = find_global_spot(thread->machine(), region, address);
  } else if (is_shared(address)) {
    spot = find_shared_spot<SIZE>(thread, address);
  }
  const Line* line = spot.line;
  if (!line || touch.bytes() & ~line->initialised) return nullptr;
  if (!is_shared(address) && !(touch.bytes() & line->writable)) return spot.data;
  if (!line->reads || 1 << line->cell_bits != SIZE) return nullptr;
  if (line->updates) {
    if (is_untested(site) || mode & READ_ONLY || touch.strict() || minds_caches(touch))
      return nullptr;
  }
  u32 cell = address % LINE / SIZE;
  if (const Access* writes = line->writes) {
    if (minds_caches(touch) || !plainly_precedes(writes[cell], thread)) return nullptr;
    if (mode & READ_ONLY && writes[cell].block) return nullptr;
  }
  Access* reads = &line->reads[2 * cell];
  bool second = !plainly_precedes(reads[0], thread);
  if (second && may_have_heard(thread, reads[0])) return nullptr;
  stamp(&reads[second], touch);
  return spot.data;
}

template <u32 SIZE>
HOT bool try_store(Thread* thread, u64 address, u64 low, u64 high, u32 site) {
  if (address % SIZE || thread->just_fenced) return false;
  Touch touch = {thread, nullptr, address, SIZE, site, PLAIN};
  Spot spot = {};
  if (Region* region = numbered_region(thread->machine(), address)) {
    spot = find_global_spot(thread->machine(), region, address);
    if (spot.line && touch.bytes() & ~spot.line->writable) return false;
  } else if (is_shared(address)) {
    spot = find_shared_spot<SIZE>(thread, address);
  }
  Line* line = spot.line;
  if (!line || !line->writes || line->updates || 1 << line->cell_bits != SIZE) return false;
  if (!(touch.bytes() & ~line->initialised) && read_word(spot.data, SIZE) == low) return false;
  u32 cell = address % LINE / SIZE;
  if (!plainly_precedes(line->writes[cell], thread)) return false;
  if (const Access* reads = line->reads) {
    if (minds_caches(touch)) return false;
    if (!plainly_precedes(reads[2 * cell], thread)) return false;
    if (!plainly_precedes(reads[2 * cell + 1], thread)) return false;
  }
  stamp(&line->writes[cell], touch);
  line->initialised |= touch.bytes();
  thread->machine()->changed = true;
  write_words(spot.data, SIZE, low, high);
  return true;
}

template <u32 SIZE>
HOT const u8* load(Thread* thread, u64 address, u64 site, u64 mode) {
  const u8* data = try_load<SIZE>(thread, address, site, mode);
  return data ? data : kv_load(thread, address, SIZE, site, mode);
}

#define PLAIN_ACCESSES(SIZE)                                                              \
  EXPORT const u8* kv_load_##SIZE(Thread* thread, u64 address, u64 site, u64 mode) {      \
    return load<SIZE>(thread, address, site, mode);                                       \
  }                                                                                       \
  EXPORT void kv_store_##SIZE(Thread* thread, u64 address, u64 low, u64 high, u64 site) { \
    if (try_store<SIZE>(thread, address, low, high, site)) return;                        \
    kv_store(thread, address, low, high, SIZE, site);                                     \
  }

PLAIN_ACCESSES(1)
PLAIN_ACCESSES(2)
PLAIN_ACCESSES(4)
PLAIN_ACCESSES(8)
PLAIN_ACCESSES(16)
