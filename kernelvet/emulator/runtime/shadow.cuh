// Shadow memory: which bytes belong to a tensor, and who has accessed them.
#pragma once

#include "base.cuh"

// What an access found. A write that changes nothing may still be news to other threads, if it
// repeats one that no barrier has followed.
enum Effect : u32 {
  NEWS,              // a write that changed something, or a read that found something
  NEWS_OF_ONE_WARP,  // a repeat, and all the writers are in this warp
  NEWS_OF_WARPS,     // a repeat, and the writers are in several warps of this block
  NO_NEWS,           // any other write, or a read that found nothing written
};

// In place of the block, for an access by asynchronous work. Its time then numbers a Completion.
constexpr u32 ASYNCHRONOUS = ~0u;

// shortcuts.cuh and async.cuh also know how these bit-fields lie in three words.
struct Access {
  u32 block;  // from 1; 0 if there was no access
  u32 strength : 3;
  u32 time : 29;
  u32 thread : 10;
  u32 effect : 2;
  u32 leaves_stale_copy : 1;  // a write to a sector that an L1 cache may hold
  u32 site : SITE_BITS;
};

// These two go a word at a time: NVRTC would take the bit-fields apart.
HOT bool same_record(const Access& a, const Access& b) {
  auto *x = reinterpret_cast<const u32*>(&a), *y = reinterpret_cast<const u32*>(&b);
  return !((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]));
}

HOT void copy_record(Access& to, const Access& from) {
  for (u32 i = 0; i < 3; ++i)
    reinterpret_cast<u32*>(&to)[i] = reinterpret_cast<const u32*>(&from)[i];
}

// What is known of 64 bytes: one bit each in the masks, and the latest accesses to each cell.
// A cell is as wide as the narrowest access that the line has seen.
struct Line {
  u64 spanned, element, writable, initialised;
  Access* writes;
  Access* reads;    // two a cell
  Access* updates;  // two a cell: the latest atomic, and a change that it may not know of
  u32 launch;
  u32 footprints : 26;
  u32 cached : 2;  // the sectors of which several blocks have made a cached read
  u32 cell_bits : 4;
};

struct Page {
  Line lines[PAGE / LINE];
  u64 prepared;
  Page* next_spare;
};

struct Axis {
  u64 stride, extent;
  u64 reach;  // the bytes spanned by one step of this axis
};

struct Footprint {
  Footprint* older;
  u32 number;
  u32 rank;
  u64 start, end;
  u64 run;  // the length of each stretch without a gap
  bool writable, initialised;
  Axis axes[1];  // widest stride last
};

struct Region {
  Region* next_used;  // in this case
  bool used;
  u64 base, size;
  u8* host;
  u64 safe_start, safe_end;  // a stretch that can be read with no further check
  bool writable;
  Footprint* footprints;
  u64 recent_key;
  Page* recent_page;
  Table pages;
};
