// The runtime's data. This code runs on the host: NVRTC only serves as its compiler.
#pragma once

#include "abi.cuh"

// The translator binds host_NAME to the C library's NAME, or to the assembly in stacks.py.
extern "C" {
void* host_malloc(u64 size);
void* host_calloc(u64 count, u64 size);
void host_free(void* memory);
void* host_memset(void* to, int byte, u64 size);
void* host_memcpy(void* to, const void* from, u64 size);
void* host_mmap(void* at, u64 size, int protection, int flags, int file, i64 offset);
int host_munmap(void* at, u64 size);
int host_madvise(void* at, u64 size, int advice);
void host_kv_switch_stack(void** save, void* to);
void host_kv_start_stack(void** save, void* top, void* argument, void (*function)(void*));
}

#define EXPORT extern "C" __noinline__
#define HOT static __forceinline__
#define COLD static __noinline__
#define LOOP _Pragma("unroll 1")
#define EACH_BIT(bit, mask) \
  LOOP for (u32 rest = (mask), bit; rest && (bit = __ffs(rest) - 1, true); rest &= rest - 1)

constexpr u32 WARP = 32, WARPGROUP = 128;
constexpr u32 BARRIERS = 16;
constexpr u32 SCOPES = DEVICE_SCOPE + 1;
constexpr u64 LINE = 64;
constexpr u64 SECTOR = 32;  // what the L1 cache fetches at once
constexpr u64 PAGE = 4096;
// Costly things count for more, so that a loop round one still ends in good time and memory.
constexpr i64 WORK_A_PRINT = 16384, WORK_A_RELEASE = 256;
constexpr i64 WORK_A_SCATTERED_PAGE = 1024;  // a lone block may touch a new one at every step
constexpr u64 GOLDEN = 0x9e3779b97f4a7c15;

struct Chunk {
  Chunk* older;
  u64 size;
};

struct Arena {
  Chunk* newest;
  u8* next;
  u8* end;
};

// An open-addressed map from non-zero keys to pointers.
struct Table {
  struct Entry {
    u64 key;
    void* value;
  }* entries;
  u32 bits;
  u32 count;
};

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

// `Stamp` and `Clocks`, in shortcuts.cuh, know this layout.
struct Access {
  u32 block;  // from 1; 0 if there was no access
  u32 strength : 3;
  u32 time : 29;
  u32 thread : 10;
  u32 effect : 2;
  u32 leaves_stale_copy : 1;  // a write to a sector that an L1 cache may hold
  u32 site : SITE_BITS;
};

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

// A persistent trie of facts: "what this thread, warp or block did before that time".
struct Facts {
  union {
    u64 key;
    const Facts* zero;
  };
  union {
    u64 time;
    const Facts* one;
  };
  bool leaf;
};

// When a piece of asynchronous work is over: for whoever knows of `key` until after `time`.
struct Completion {
  u64 key;
  u32 time;
  u32 block;
  Actor actor;
  const Facts* known_to;  // the latest facts that were found to include it
};

// A result that many threads are about to ask for, so that they all share it.
struct Memo {
  u64 first, second;
  const Facts* result;
};

struct Knowledge {
  const Facts* facts;
  u32 fenced[SCOPES];  // the time of the latest fence of at least each scope
  // Under strict checks: whether a relaxed read has added to the facts since these were acquired.
  bool unacquired;
  const Facts* acquired;
};

// Under strict checks, the word that a thread last swapped.
struct Lock {
  u64 address, open_value;
  u32 acquired[SCOPES];  // the time of the first acquire since, by scope
};

// A copy of a thread's stack, to see whether it comes back to the same state.
struct Snapshot {
  u64* words;
  u32 watch, size, capacity;
  u32 differed;  // the word at which it last did
  u64 jumps, most_jumps;
  bool repeats;
};

struct Frame {
  u8* data;  // followed by a bit for each byte that has been written
  u32 size, label;
};

struct AsyncCopy {
  AsyncCopy* next;
  u64 address, words[2];
  u32 size, site, group;
};

struct Machine;
struct Block;
struct Warp;
struct Mbarrier;
struct Warpgroup;

// A thread lives at the top of its own stack. The fields that every thread uses come first, so that
// they share a few cache lines.
struct Thread : Registers {
  Block* block;
  Warp* warp;
  Thread* next_free;

  // From here to `polled_value`, all is zero when a thread starts.
  u64 polled_address;
  AsyncCopy* oldest_copy;
  Knowledge knowledge;
  u64 operation;
  u32 site, mask;  // of what it waits at
  u32 polls;
  u32 shuffled;          // when it last took part in a shuffle, a vote or the like
  u32 copies_signalled;  // when it last had its copies arrive at a barrier object
  bool just_fenced, holds_lock;

  u64 polled_value;
  AsyncCopy* newest_copy;
  u32 copy_group;
  u64 scratch[2];
  Frame* frames;  // at the foot of the stack
  Lock lock;
  Snapshot snapshot;
  Thread* next_made;

  Machine* machine() const { return reinterpret_cast<Machine*>(controls); }
  u32 lane() const { return index % WARP; }
};

struct Warp {
  u32 live, fresh, ready, parked, gathering, converging, at_barrier;  // masks of lanes
  u32 at_cluster_barrier, cluster_arrived;                            // likewise
  u32 synced;         // when all live lanes last met
  u32 (*seen)[WARP];  // when each lane last heard from each other, if only some have met
  u32 repeated;       // just after it last made the same write as another warp
  u32 votes, voters;  // at the last barrier
  u32 new_votes;      // at the next
  Thread* first_at_barrier;
  u8* tiles;  // see matrices.cuh
  Thread* lanes[WARP];
};

struct Barrier {
  u32 arrivals, waiting, expected;  // in warps
  u32 votes, voters;
  Thread* first_aligned;
  Knowledge knowledge;
};

// What a thread has started or waits for. Apart from Thread, as most kernels need none of it.
struct Waits {
  const Mbarrier* mbarrier;  // at which its latest wait failed
  u32 site;
  bool timed_out;
  bool has_stored_in_bulk;
  u32 bulk_groups;
  u32 cluster_arrived, cluster_waited;  // in phases of the cluster's barrier
};

// Blocks that start, run and end together. Without a cluster launch, each block is one.
struct Cluster {
  u32 size, live;           // the second is a mask of ranks
  u32 stalls, idle_stalls;  // the second counts those since a polled value last changed
  u32 phases;               // that its barrier has completed
  bool is_arriving;
  const Facts *arriving, *released;
  Table fences;  // of shared memory: see proxies.cuh
  Block* blocks[MAX_CLUSTER_BLOCKS];
};

struct Block {
  u32 number;
  u32 now, synced;
  u32 live, active;  // masks of warps
  u32 open_barriers;
  bool informed;  // whether any thread has knowledge to pass on
  Knowledge departed;
  // By any of its threads at device scope, which clears their L1 cache. The latest thread's facts
  // are kept apart, since it may acquire more at once.
  const Facts *acquired, *acquired_earlier;
  u32 acquirer;
  u64 ctaid[3];
  u8* shared;
  Line* lines;
  AsyncCopy* spare_copies;
  Cluster* cluster;
  u32 rank;
  u32 cluster_waited;  // the most of any of its threads
  Waits* waits;        // for each thread
  Warpgroup* warpgroups;
  Table mbarriers;
  Table visits;  // see clusters.cuh
  Access last_exit;
  Arena arena;
  Block *next, *previous, *next_made;  // the ring holds each cluster's first block
  Cluster own_cluster;                 // if it is the first
  Barrier barriers[BARRIERS];
  Warp warps[WARP];
};

struct Machine : Controls {
  Report fault;
  void *host_stack, *paused_stack;
  Thread* paused_thread;
  u64 state_bytes;

  Arena case_arena;
  Page* spare_pages;
  Region* used_regions;
  u64 buffer_count, host_region_count;
  u64 hazard_count;

  Arena launch_arena;
  Table releases;
  Table fences;  // of global memory: see proxies.cuh
  Completion* completions;
  u64 completion_count;
  Memo* memos;
  Actor actor;  // whom a report names
  Block* running;
  u64 first_unstarted, end_unstarted;  // clusters
  u64 resident_blocks;
  u32 block_threads, cluster_blocks;
  u64 work, idle_work;  // in earlier slices; the second since a thread last ended
  bool progressed, abandoned;

  // See progress.cuh.
  bool changed, watching, repeated, parked;
  u32 watch;
  i64 held_fuel;
  u64 quiet_slices, repeating_since, visits;

  Thread *free_threads, *made_threads;
  u64 thread_count, stack_bytes;
  Block *free_blocks, *made_blocks;

  Report hazards[MAX_HAZARDS];
  Region regions[END_REGION - FIRST_VARIABLE_REGION];  // by number
  Region host_regions[MAX_BUFFERS];                    // those at their own host address
  double product_space[24 << 10];                      // see warpgroup_products.cuh
  u8 boot_stack[1 << 16];
};
