// The state of a launch: its threads, warps, blocks and clusters, and what each knows of the
// others.
#pragma once

#include "shadow.cuh"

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
