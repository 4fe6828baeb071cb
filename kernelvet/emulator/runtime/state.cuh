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

constexpr u32 WARP = 32;
constexpr u32 BARRIERS = 16;
constexpr u64 LINE = 64;
constexpr u64 PAGE = 4096;
// Costly things count for more, so that a loop round one still ends in good time and memory.
constexpr i64 WORK_A_PRINT = 16384, WORK_A_RELEASE = 256;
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

struct Access {
  u32 block;  // from 1; 0 if there was no access
  u32 time;
  u32 thread : 10;
  u32 strength : 2;
  u32 effect : 2;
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
  u32 footprints : 28;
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

struct Knowledge {
  const Facts* facts;
  u32 fenced[2];  // the time of the latest fence, by scope
};

struct Frame {
  u8* data;  // followed by a bit for each byte that has been written
  u32 size, label;
};

struct AsyncCopy {
  AsyncCopy* next;
  u64 address;
  u32 size, site, group;
};

struct Machine;
struct Block;
struct Warp;

// A thread lives at the top of its own stack.
struct Thread : Registers {
  Block* block;
  Warp* warp;
  void* stack_pointer;  // null until it starts
  Knowledge knowledge;
  bool just_fenced;
  u32 polls;
  u64 polled_address, polled_value;
  u32 site, mask;  // of what it waits at
  u64 operation;
  AsyncCopy *oldest_copy, *newest_copy;
  u32 copy_group;
  u64 scratch[2];
  Frame* frames;  // at the foot of the stack
  Thread *next_free, *next_made;

  Machine* machine() const { return reinterpret_cast<Machine*>(controls); }
  u32 lane() const { return index % WARP; }
};

struct Warp {
  u32 live, fresh, ready, parked, gathering, converging, at_barrier;  // masks of lanes
  u32 synced;         // when all live lanes last met
  u32 (*seen)[WARP];  // when each lane last heard from each other, if only some have met
  u32 repeated;       // just after it last made the same write as another warp
  u32 votes, voters;  // at the last barrier
  u32 new_votes;      // at the next
  Thread* first_at_barrier;
  Thread* lanes[WARP];
};

struct Barrier {
  u32 arrivals, waiting, expected;  // in warps
  u32 votes, voters;
  Thread* first_aligned;
  Knowledge knowledge;
};

struct Block {
  u32 number;
  u32 now, synced;
  u32 live, active;         // masks of warps
  u32 stalls, idle_stalls;  // the second counts those since a polled value last changed
  u32 open_barriers;
  bool informed;  // whether any thread has knowledge to pass on
  Knowledge departed;
  u64 ctaid[3];
  u8* shared;
  Line* lines;
  AsyncCopy* spare_copies;
  Arena arena;
  Block *next, *previous, *next_made;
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
  Block* running;
  u64 first_unstarted, end_unstarted, resident_blocks;
  u32 block_threads;
  u64 work, idle_work;  // in earlier slices; the second since a thread last ended
  bool progressed, abandoned;

  Thread *free_threads, *made_threads;
  u64 thread_count, stack_bytes;
  Block *free_blocks, *made_blocks;

  Report hazards[MAX_HAZARDS];
  Region regions[END_REGION - FIRST_VARIABLE_REGION];  // by number
  Region host_regions[MAX_BUFFERS];                    // those at their own host address
  u8 boot_stack[1 << 16];
};

// Hands control to Python, and returns only if Python resumes the launch.
COLD void stop(Machine* machine, Event event) {
  machine->fault.event = event;
  host_kv_switch_stack(&machine->paused_stack, machine->host_stack);
}

// Runs a function that ends by calling `stop`.
HOT void start_on_boot_stack(Machine* machine, void (*function)(void*)) {
  u64 top = u64(machine->boot_stack + sizeof(machine->boot_stack)) & -LINE;
  host_kv_start_stack(&machine->host_stack, reinterpret_cast<void*>(top), machine, function);
}

HOT u32 slot_of(u64 address) { return (address & ((1ull << REGION_BITS) - 1)) >> SLOT_BITS; }

HOT Report describe(const Thread* thread, Event event, u64 site, u64 address, u64 size) {
  const Launch& launch = thread->controls->launch;
  Report report = {
      event,   launch.number, launch.kernel->serial, site, thread->block->number, thread->index,
      address, size};
  if (address >> REGION_BITS == LOCAL_REGION && slot_of(address) < thread->frame_count) {
    report.local_array = thread->frames[slot_of(address)].label;
  }
  return report;
}

HOT void name_other(Report& report, const Access& other) {
  report.other_site = other.site;
  report.other_block = other.block;
  report.other_thread = other.thread;
}

COLD void fail(Thread* thread, Event event, u64 site, u64 address = 0, u64 size = 0, u64 detail = 0,
               const Access* other = nullptr) {
  Machine* machine = thread->machine();
  machine->fault = describe(thread, event, site, address, size);
  machine->fault.detail = detail;
  if (other) name_other(machine->fault, *other);
  machine->paused_thread = thread;
  stop(machine, event);
}

COLD Report* find_hazard(Machine* machine, Event event, u64 site) {
  LOOP for (u64 i = machine->hazard_count; i--;) {
    Report* hazard = &machine->hazards[i];
    if (hazard->site == site && hazard->event == event &&
        hazard->kernel == machine->launch.kernel->serial) {
      return hazard;
    }
  }
  return nullptr;
}

// The report to fill in, or null if this site has one already.
COLD Report* note_hazard(Thread* thread, Event event, u64 site, u64 address, u64 size) {
  Machine* machine = thread->machine();
  if (find_hazard(machine, event, site)) return nullptr;
  if (machine->hazard_count == MAX_HAZARDS) stop(machine, TOO_MANY_HAZARDS);
  Report* hazard = &machine->hazards[machine->hazard_count++];
  *hazard = describe(thread, event, site, address, size);
  return hazard;
}

// A fault that Python may tolerate. If it does, this returns, and the site has a hazard instead.
COLD void fail_or_note(Thread* thread, Event event, u64 site, u64 address, u64 size, u64 detail = 0,
                       const Access* other = nullptr) {
  if (find_hazard(thread->machine(), event, site)) return;
  fail(thread, event, site, address, size, detail, other);
  *note_hazard(thread, event, site, address, size) = thread->machine()->fault;
}

HOT bool poisons(const Machine* machine, u64 site) {
  const Launch& launch = machine->launch;
  return launch.poison >= 0 && (launch.poison_site < 0 || launch.poison_site == site);
}
