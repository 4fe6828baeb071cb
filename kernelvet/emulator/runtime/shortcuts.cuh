// Plain loads and stores of each size. Where one is plainly in order they only record it, with no
// call; all else goes to kv_load and kv_store, which alone decide what is wrong.
#pragma once

#include "access.cuh"

struct Spot {
  u8* data;
  Line* line;  // null if the access needs a closer look
};

HOT Spot find_shared_spot(const Thread* thread, u64 address, u32 size) {
  i64 offset = locate_shared(thread->machine(), address, size);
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

// `touch.record(effect)` as three words: NVRTC would store the bit-fields byte by byte.
struct Stamp {
  u32 words[3];

  Stamp(const Touch& touch) {
    const Thread* thread = touch.thread;
    words[0] = thread->block->number;
    words[1] = touch.strength() | thread->block->now << 3;
    words[2] = u32(thread->index) | touch.site << (32 - SITE_BITS);
  }
  void put(Access* access, Effect effect = NEWS) const {
    auto* to = reinterpret_cast<u32*>(access);
    to[0] = words[0];
    to[1] = words[1];
    to[2] = words[2] | effect << 10;
  }
};

// The part of `precedes` that needs no call and no acquire, with the block's side read only once.
struct Clocks {
  const Thread* thread;
  u32 block, block_synced;

  Clocks(const Thread* of)
      : thread(of), block(of->block->number), block_synced(of->block->synced) {}
  bool are_past(const Access& access) const {
    auto* words = reinterpret_cast<const u32*>(&access);
    u32 time = words[1] >> 3;
    if (words[0] != block) return !words[0] || (words[0] == ASYNCHRONOUS && knows_of(time));
    if (time < block_synced) return true;
    u32 apart = (words[2] ^ u32(thread->index)) % 1024;
    return !apart || (apart < WARP && time < thread->warp->synced);
  }
  // Whether a thread with the same facts has found this asynchronous work to be over.
  bool knows_of(u32 completion) const {
    const Knowledge& own = thread->knowledge;
    const Facts* known_to = thread->machine()->completions[completion].known_to;
    return known_to && known_to == own.facts && !own.unacquired;
  }
};

// Each shortcut comes in two forms. The first takes the commonest accesses, and makes no call. The
// second, which is THOROUGH, takes any number of cells, and the order that flags and mbarriers
// give.
template <bool THOROUGH>
HOT bool is_in_order(const Touch& touch, const Clocks& clocks, const Access& earlier) {
  if (clocks.are_past(earlier)) return true;
  return THOROUGH && is_shared(touch.address) && !touch.strict() && precedes(earlier, touch.thread);
}

HOT bool has_fitting_cells(const Line* line, u32 size, bool takes_several) {
  return takes_several ? 1u << line->cell_bits <= size : 1u << line->cell_bits == size;
}

template <bool THOROUGH>
HOT const u8* try_load(Thread* thread, u64 address, u32 size, u32 site, u32 mode) {
  if (address & (size - 1)) return nullptr;
  Touch touch = {thread, nullptr, address, size, site, mode};
  Spot spot = {};
  if (Region* region = numbered_region(thread->machine(), address)) {
    thread->polled_address = 0;
    if (address >= region->safe_start && address + size <= region->safe_end) {
      return region->host + (address - region->base);
    }
    spot = find_global_spot(thread->machine(), region, address);
  } else if (is_shared(address)) {
    spot = find_shared_spot(thread, address, size);
  }
  Line* line = spot.line;
  if (!line || touch.bytes() & ~line->initialised) return nullptr;
  if (!is_shared(address) && !(touch.bytes() & line->writable)) return spot.data;
  // Tiles are often written an element at a time, and read in vectors.
  bool takes_several = THOROUGH || (size == 16 && is_shared(address));
  if (!line->reads || !has_fitting_cells(line, size, takes_several)) return nullptr;
  if (line->updates) {
    if (is_untested(site) || mode & READ_ONLY || touch.strict() || minds_caches(touch))
      return nullptr;
  }
  const Access* writes = line->writes;
  if (writes && minds_caches(touch)) return nullptr;
  Clocks clocks(thread);
  Stamp stamp(touch);
  u32 bits = takes_several ? line->cell_bits : __ffs(size) - 1;
  u32 count = size >> bits, cell = address % LINE >> bits;
  // To give up halfway is harmless, as the same read would take the same slots again.
  LOOP for (Access* reads = &line->reads[2 * cell]; count--; ++cell, reads += 2) {
    if (writes && !is_in_order<THOROUGH>(touch, clocks, writes[cell])) return nullptr;
    if (writes && mode & READ_ONLY && writes[cell].block) return nullptr;
    bool second = !clocks.are_past(reads[0]);
    if (second && may_have_heard(thread, reads[0])) {
      if (!THOROUGH || !is_shared(address)) return nullptr;
      second = !precedes(reads[0], thread);
    }
    if (THOROUGH && minds_caches(touch)) return nullptr;
    stamp.put(&reads[second]);
  }
  return spot.data;
}

template <bool THOROUGH>
HOT bool try_store(Thread* thread, u64 address, u64 low, u64 high, u32 size, u64 site_and_mode) {
  if (address & (size - 1) || thread->just_fenced) return false;
  Touch touch = {
      thread, nullptr, address, size, u32(site_and_mode), strength_of(site_and_mode >> 32)};
  Spot spot = {};
  if (Region* region = numbered_region(thread->machine(), address)) {
    spot = find_global_spot(thread->machine(), region, address);
    if (spot.line && touch.bytes() & ~spot.line->writable) return false;
  } else if (is_shared(address)) {
    spot = find_shared_spot(thread, address, size);
  }
  Line* line = spot.line;
  if (!line || !line->writes || line->updates) return false;
  if (!has_fitting_cells(line, size, THOROUGH)) return false;
  const Access* reads = line->reads;
  if (reads && minds_caches(touch)) return false;
  // A bit for each byte that this changes, or is the first to write. For one cell, any bit will do.
  u64 lower = read_word(spot.data, size) ^ low;
  u64 upper = size == 16 ? read_word(spot.data + 8, 8) ^ high : 0;
  u64 blank = touch.bytes() & ~line->initialised;
  u64 news = THOROUGH ? nonzero_bytes(lower) | nonzero_bytes(upper) << 8 | blank >> address % LINE
                      : lower | upper | blank;
  Clocks clocks(thread);
  u32 bits = THOROUGH ? line->cell_bits : __ffs(size) - 1;
  u32 width = 1 << bits, count = size >> bits, first = address % LINE >> bits;
  auto repeats = [&](u32 i) { return !(THOROUGH ? news >> i * width & ((1 << width) - 1) : news); };
  Access* writes = line->writes + first;
  LOOP for (u32 i = 0; i < count; ++i) {
    if (repeats(i)) {  // which is news to nobody, if the last write was before a barrier
      bool is_recent = writes[i].block == clocks.block && writes[i].time >= clocks.block_synced;
      if (is_recent || touch.strict()) return false;
      continue;
    }
    if (!is_in_order<THOROUGH>(touch, clocks, writes[i])) return false;
    if (reads && !is_in_order<THOROUGH>(touch, clocks, reads[2 * (first + i)])) return false;
    if (reads && !is_in_order<THOROUGH>(touch, clocks, reads[2 * (first + i) + 1])) return false;
  }
  Stamp stamp(touch);
  LOOP for (u32 i = 0; i < count; ++i) stamp.put(&writes[i], repeats(i) ? NO_NEWS : NEWS);
  line->initialised |= touch.bytes();
  if (news) thread->machine()->changed = true;
  write_words(spot.data, size, low, high);
  return true;
}

COLD const u8* load_thoroughly(Thread* thread, u64 address, u64 site, u64 mode, u64 size) {
  const u8* data = try_load<true>(thread, address, size, site, mode);
  return data ? data : kv_load(thread, address, size, site, mode);
}

HOT const u8* load(Thread* thread, u64 address, u32 size, u64 site, u64 mode) {
  const u8* data = try_load<false>(thread, address, size, site, mode);
  return data ? data : load_thoroughly(thread, address, site, mode, size);
}

// The stores return a word that means nothing, as does every function once it is translated. So a
// call that ends one can be a jump.
COLD u64 store_thoroughly(Thread* thread, u64 address, u64 low, u64 high, u64 site_and_mode,
                          u64 size) {
  if (try_store<true>(thread, address, low, high, size, site_and_mode)) return 0;
  kv_store(thread, address, low, high, size, site_and_mode);
  return 0;
}

#define WEAK_ACCESSES(SIZE)                                                              \
  EXPORT const u8* kv_load_##SIZE(Thread* thread, u64 address, u64 site, u64 mode) {     \
    return load(thread, address, SIZE, site, mode);                                      \
  }                                                                                      \
  EXPORT u64 kv_store_##SIZE(Thread* thread, u64 address, u64 low, u64 high, u64 site) { \
    if (try_store<false>(thread, address, low, high, SIZE, site)) return 0;              \
    return store_thoroughly(thread, address, low, high, site, SIZE);                     \
  }

WEAK_ACCESSES(1)
WEAK_ACCESSES(2)
WEAK_ACCESSES(4)
WEAK_ACCESSES(8)
WEAK_ACCESSES(16)

// For a size that is not known until the kernel runs.
HOT const u8* load_weakly(Thread* thread, u64 address, u64 size, u64 site, u64 mode) {
  if (size == 16) return kv_load_16(thread, address, site, mode);
  return load_thoroughly(thread, address, site, mode, size);
}

HOT u64 store_weakly(Thread* thread, u64 address, u64 low, u64 high, u64 size, u64 site_and_mode) {
  if (size == 16) return kv_store_16(thread, address, low, high, site_and_mode);
  return store_thoroughly(thread, address, low, high, site_and_mode, size);
}
