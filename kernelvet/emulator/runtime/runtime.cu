// What Python calls.
#include "barriers.cuh"
#include "buffers.cuh"
#include "copies.cuh"
#include "overflow.cuh"
#include "shortcuts.cuh"
#include "tensor_copies.cuh"
#include "warpgroups.cuh"

constexpr u64 POOLED_THREADS = 4096;  // more than this are given back after a launch

// The compiler wants a kernel to name.
extern "C" __global__ void anchor() {}

EXPORT Machine* kv_create() { return static_cast<Machine*>(host_calloc(1, sizeof(Machine))); }

EXPORT void kv_reset(Machine* machine) {
  LOOP while (Region* region = machine->used_regions) {
    machine->used_regions = region->next_used;
    *region = {};
  }
  machine->spare_pages = nullptr;
  machine->buffer_count = machine->host_region_count = machine->hazard_count = machine->work = 0;
  machine->fuel = WORK_PER_SLICE;
  machine->held_fuel = 0;
  recycle(machine, &machine->case_arena);
  recycle(machine, &machine->launch_arena);
}

EXPORT void kv_destroy(Machine* machine) {
  kv_reset(machine);
  free_pools(machine);
  free_chunks(machine, machine->case_arena.newest);
  free_chunks(machine, machine->launch_arena.newest);
  host_free(machine);
}

COLD void boot(void* argument) {
  auto* machine = static_cast<Machine*>(argument);
  change_block(machine);
  void* never_resumed;
  switch_to(choose(machine), &never_resumed);
}

HOT u64 conclude(Machine* machine) {
  if (machine->fault.event == FINISHED) {
    machine->abandoned = false;
    if (machine->thread_count > POOLED_THREADS) free_pools(machine);
  }
  return machine->fault.event;
}

// Runs until the launch ends, fails or pauses, and returns which.
EXPORT u64 kv_launch(Machine* machine, const Launch* launch, const u8* arguments) {
  u64 stack_bytes = (launch->kernel->stack_bytes + 3 * PAGE) & -PAGE;
  if (stack_bytes > machine->stack_bytes || machine->thread_count > POOLED_THREADS) {
    free_pools(machine);
    machine->stack_bytes = max(2 * stack_bytes, machine->stack_bytes);
  }
  if (machine->abandoned) reclaim_pools(machine);
  machine->abandoned = true;
  recycle(machine, &machine->launch_arena);
  host_memcpy(&machine->launch, launch, sizeof(Launch));
  machine->arguments = arguments;
  launch->shared[0].size = launch->dynamic_smem_size;
  machine->progressed = true;
  start_slice(machine);
  machine->releases = machine->fences = {};
  machine->completion_count = 0;
  machine->memos = nullptr;
  machine->actor = THREAD;
  machine->running = nullptr;
  machine->first_unstarted = machine->resident_blocks = 0;
  const u64 *grid = launch->nctaid, *cluster = launch->cluster_nctaid;
  machine->cluster_blocks = cluster[0] * cluster[1] * cluster[2];
  machine->end_unstarted = grid[0] * grid[1] * grid[2] / machine->cluster_blocks;
  if (launch->only_block >= 0) {
    machine->first_unstarted = launch->only_block;
    machine->end_unstarted = launch->only_block + 1;
    // So that each page that is read is counted as work.
    LOOP for (Region* region = machine->used_regions; region; region = region->next_used) {
      region->safe_start = region->safe_end = 0;
    }
  }
  machine->block_threads = launch->ntid[0] * launch->ntid[1] * launch->ntid[2];
  start_on_boot_stack(machine, boot);
  return conclude(machine);
}

EXPORT u64 kv_resume(Machine* machine) {
  host_kv_switch_stack(&machine->host_stack, machine->paused_stack);
  return conclude(machine);
}

EXPORT u64 kv_work(Machine* machine) { return work_done(machine); }

EXPORT const Report* kv_fault(Machine* machine) { return &machine->fault; }

EXPORT const Report* kv_hazard(Machine* machine, u64 index) {
  return index < machine->hazard_count ? &machine->hazards[index] : nullptr;
}

// Stops for Python to print, or to report a trap or a failed assertion.
EXPORT void kv_signal(Thread* thread, u64 event, u64 first, u64 second, u64 site) {
  thread->controls->fuel -= WORK_PER_PRINT;
  fail(thread, Event(event), site, first, 0, second);
}

// A byte as the thread that stopped sees it, or -1 where there is none.
EXPORT i64 kv_peek(Machine* machine, u64 address) {
  const Thread* thread = machine->paused_thread;
  switch (address >> REGION_BITS) {
    case SHARED_REGION: {
      i64 place = locate_shared(machine, address, 1);
      return place < 0 ? -1 : thread->block->shared[place];
    }
    case LOCAL_REGION: {
      const Frame* frame = locate_frame(thread, address, 1);
      return frame ? frame->data[offset_in_slot(address)] : -1;
    }
    case CONSTANT_REGION: {
      const u8* byte = locate_constant(machine, address, 1);
      return byte ? *byte : -1;
    }
    default: {
      const u8* byte = kv_host_address(machine, address);
      return byte ? *byte : -1;
    }
  }
}
