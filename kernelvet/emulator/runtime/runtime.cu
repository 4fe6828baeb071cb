// What Python calls.
#include "barriers.cuh"
#include "shortcuts.cuh"

constexpr u64 POOLED_THREADS = 4096;  // more than this are given back after a launch

// The compiler wants a kernel to name.
extern "C" __global__ void anchor() {}

EXPORT Machine* kv_create() { return static_cast<Machine*>(host_calloc(1, sizeof(Machine))); }

EXPORT void kv_reset(Machine* machine) {
  LOOP for (Instance* instance = machine->instances; instance; instance = instance->older) {
    LOOP for (u64 i = 0; i < instance->count; ++i) host_free(instance->regions[i].host);
  }
  machine->instances = machine->variables = nullptr;
  machine->buffer_count = machine->hazard_count = machine->steps = 0;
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

// Returns the device address, or 0 past the limits.
EXPORT u64 kv_map(Machine* machine, u8* host, u64 size) {
  if (machine->buffer_count == MAX_BUFFERS || size > REGION_MIDDLE / 2) return 0;
  u64 number = FIRST_BUFFER_REGION + machine->buffer_count;
  u64 base = number << REGION_BITS | REGION_MIDDLE | u64(host) % PAGE;
  machine->buffers[machine->buffer_count++] = {base, size, host};
  return base;
}

struct Declaration {
  u64 address, itemsize, writable, initialised, rank;
  i64 shape_then_strides[1];
};

// Declares a tensor with at least one element. Returns FINISHED, or what went wrong.
EXPORT u64 kv_declare(Machine* machine, const Declaration* tensor) {
  Region* region = find_region(machine, tensor->address);
  if (!region) return STRAY_READ;
  u64 size = sizeof(View) + tensor->rank * sizeof(Axis);
  auto* view = static_cast<View*>(try_allocate(machine, &machine->case_arena, size));
  if (!view) return OUT_OF_MEMORY;
  view->start = tensor->address;
  view->run = tensor->itemsize;
  view->writable = tensor->writable;
  view->initialised = tensor->initialised;
  view->rank = 0;
  LOOP for (u64 axis = 0; axis < tensor->rank; ++axis) {
    u64 extent = tensor->shape_then_strides[axis];
    i64 stride = tensor->shape_then_strides[tensor->rank + axis];
    if (extent == 1 || !stride) continue;
    u64 magnitude = stride < 0 ? -stride : stride;
    if (magnitude > region->size / tensor->itemsize / (extent - 1)) return STRAY_READ;
    view->axes[view->rank++] = {magnitude * tensor->itemsize, extent};
    if (stride < 0) view->start -= magnitude * tensor->itemsize * (extent - 1);
  }
  simplify(view);
  if (view->start < region->base || view->end > region->base + region->size) return STRAY_READ;
  attach(region, view);
  return FINISHED;
}

COLD void boot(void* argument) {
  auto* machine = static_cast<Machine*>(argument);
  machine->variables = find_instance(machine, machine->launch.kernel);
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
  u64 stack_bytes = (launch->kernel->stack_bytes + SLOTS * sizeof(Frame) + 3 * PAGE) & -PAGE;
  if (stack_bytes > machine->stack_bytes || machine->thread_count > POOLED_THREADS) {
    free_pools(machine);
    machine->stack_bytes = max(2 * stack_bytes, machine->stack_bytes);
  }
  if (machine->abandoned) reclaim_pools(machine);
  machine->abandoned = true;
  recycle(machine, &machine->launch_arena);
  host_memcpy(&machine->launch, launch, sizeof(Launch));
  machine->arguments = arguments;
  machine->fuel = SLICE_STEPS;
  machine->releases = {};
  machine->running = nullptr;
  machine->first_unstarted = machine->resident_blocks = machine->idle_steps = 0;
  machine->end_unstarted = launch->nctaid[0] * launch->nctaid[1] * launch->nctaid[2];
  machine->block_threads = launch->ntid[0] * launch->ntid[1] * launch->ntid[2];
  machine->progressed = false;
  auto* top =
      reinterpret_cast<void*>(u64(machine->boot_stack + sizeof(machine->boot_stack)) & -LINE);
  host_kv_start_stack(&machine->host_stack, top, machine, boot);
  return conclude(machine);
}

EXPORT u64 kv_resume(Machine* machine) {
  host_kv_switch_stack(&machine->host_stack, machine->paused_stack);
  return conclude(machine);
}

EXPORT const Report* kv_fault(Machine* machine) { return &machine->fault; }

EXPORT const Report* kv_hazard(Machine* machine, u64 index) {
  return index < machine->hazard_count ? &machine->hazards[index] : nullptr;
}

// Stops for Python to print, or to report a trap or a failed assertion.
EXPORT void kv_signal(Thread* thread, u64 event, u64 first, u64 second, u64 site) {
  thread->controls->fuel -= STEPS_A_PRINT;
  fail(thread, Event(event), site, first, 0, second);
}

// A byte as the thread that stopped sees it, or -1 where there is none.
EXPORT i64 kv_peek(Machine* machine, u64 address) {
  const Thread* thread = machine->paused_thread;
  u64 slot = slot_of(address), offset = offset_in_slot(address);
  switch (address >> REGION_BITS) {
    case SHARED_REGION: {
      i64 place = locate_shared(machine, address, 1);
      return place < 0 ? -1 : thread->block->shared[place];
    }
    case LOCAL_REGION:
      if (slot >= thread->frame_count || offset >= thread->frames[slot].size) return -1;
      return thread->frames[slot].data[offset];
    case CONSTANT_REGION: {
      const u8* byte = locate_constant(machine, address, 1);
      return byte ? *byte : -1;
    }
    default: {
      const Region* region = find_region(machine, address);
      return region ? region->host[address - region->base] : -1;
    }
  }
}
