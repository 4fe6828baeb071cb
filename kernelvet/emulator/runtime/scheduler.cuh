// Who runs next. A thread runs until it waits or ends, a warp until all its lanes do, a block
// until all its warps do, and a cluster until it ends or only spins. So a race shows one way round,
// and the other way in reverse.
#pragma once

#include "clusters.cuh"
#include "pools.cuh"
#include "progress.cuh"

constexpr u64 REVERSED_RESIDENT_THREADS = 16384;
constexpr u32 IDLE_STALLS_PER_VISIT = 4, STALLS_PER_VISIT = 256;

COLD void after_exit(Thread* thread);
COLD void converge(Warp* warp);
COLD void report_deadlock(Block* block);
COLD void report_cluster_deadlock(Machine* machine, const Cluster* cluster);

HOT u32 first_bit(const Machine* machine, u32 mask) {
  return machine->launch.reverse ? 31 - __clz(mask) : __ffs(mask) - 1;
}

HOT u32 warp_bit(const Block* block, const Warp* warp) { return 1u << (warp - block->warps); }

HOT void wake(Block* block, Warp* warp, u32 lanes) {
  warp->ready |= lanes;
  block->active |= warp_bit(block, warp);
}

HOT Thread* start_thread(Machine* machine, Block* block, Warp* warp, u32 index) {
  Thread* thread = machine->free_threads;
  if (thread) {
    machine->free_threads = thread->next_free;
  } else {
    thread = make_thread(machine);
  }
  u32 width = machine->launch.ntid[0], height = machine->launch.ntid[1];
  u32 row = index < width ? 0 : index / width, layer = row < height ? 0 : row / height;
  thread->index = index;
  thread->tid[0] = index - row * width;
  thread->tid[1] = row - layer * height;
  thread->tid[2] = layer;
  for (int axis = 0; axis < 3; ++axis) thread->ctaid[axis] = block->ctaid[axis];
  thread->frame_count = 0;
  thread->block = block;
  thread->warp = warp;
  thread->stack_pointer = nullptr;
  u64* cleared = &thread->polled_address;
  u32 words = &thread->polled_value - cleared;
  for (u32 i = 0; i < words; ++i) cleared[i] = 0;
  return warp->lanes[index % WARP] = thread;
}

COLD Block* start_block(Machine* machine, u64 x, u64 y, u64 z) {
  const Launch& launch = machine->launch;
  Block* block = machine->free_blocks ? machine->free_blocks : make_block(machine);
  machine->free_blocks = block->next;
  block->number = x + launch.nctaid[0] * (y + launch.nctaid[1] * z) + 1;
  block->ctaid[0] = x;
  block->ctaid[1] = y;
  block->ctaid[2] = z;
  block->now = block->synced = block->open_barriers = block->cluster_waited = 0;
  block->waits = nullptr;
  block->warpgroups = nullptr;
  block->mbarriers = block->visits = {};
  block->informed = machine->cluster_blocks > 1;  // so that each exit is seen
  block->departed = {};
  block->acquired = block->acquired_earlier = nullptr;
  block->spare_copies = nullptr;

  u32 warps = (machine->block_threads + WARP - 1) / WARP;
  block->live = block->active = ~0u >> (WARP - warps);
  LOOP for (u32 i = 0; i < warps; ++i) {
    Warp& warp = block->warps[i];
    u32 lanes = min(WARP, machine->block_threads - i * WARP);
    warp.live = warp.fresh = warp.ready = ~0u >> (WARP - lanes);
    warp.parked = warp.gathering = warp.converging = warp.at_barrier = warp.synced = 0;
    warp.repeated = warp.at_cluster_barrier = warp.cluster_arrived = 0;
    warp.seen = nullptr;
    warp.tiles = nullptr;
  }

  recycle(machine, &block->arena);
  if (u64 bytes = launch.shared[0].offset + launch.dynamic_smem_size) {
    block->shared = static_cast<u8*>(allocate(machine, &block->arena, bytes));
    block->lines = make<Line>(machine, &block->arena, (bytes + LINE - 1) / LINE);
  }
  machine->fuel -= machine->block_threads * WORK_PER_THREAD;
  return block;
}

// Returns its first block.
COLD Block* start_cluster(Machine* machine) {
  const Launch& launch = machine->launch;
  // Blocks that wait for earlier ones pile up in reverse; past a point, give them what they need.
  u64 waiting = machine->resident_blocks * machine->block_threads;
  bool from_end = launch.reverse && waiting < REVERSED_RESIDENT_THREADS;
  u64 index = from_end ? --machine->end_unstarted : machine->first_unstarted++;
  const u64* size = launch.cluster_nctaid;
  u64 along_x = index * size[0], along_y = along_x / launch.nctaid[0] * size[1];
  u64 x = along_x % launch.nctaid[0], y = along_y % launch.nctaid[1];
  u64 z = along_y / launch.nctaid[1] * size[2];
  Cluster* cluster = nullptr;
  LOOP for (u32 rank = 0; rank < machine->cluster_blocks; ++rank) {
    u32 row = rank ? rank / u32(size[0]) : 0, layer = rank ? row / u32(size[1]) : 0;
    Block* block =
        start_block(machine, x + rank - row * size[0], y + row - layer * size[1], z + layer);
    if (!rank) {
      cluster = &block->own_cluster;
      host_memset(cluster, 0, sizeof(Cluster) - sizeof(cluster->blocks));
      cluster->size = machine->cluster_blocks;
    }
    block->cluster = cluster;
    block->rank = rank;
    cluster->blocks[rank] = block;
    cluster->live |= 1u << rank;
  }
  machine->resident_blocks += cluster->size;
  return cluster->blocks[0];
}

// Starts another cluster if there is room, or else goes to the next in the ring of resident ones.
COLD void change_block(Machine* machine) {
  Block* current = machine->running ? machine->running->cluster->blocks[0] : nullptr;
  u64 blocks = machine->resident_blocks + machine->cluster_blocks;
  bool room = blocks * max(machine->block_threads, 2 * WARP) <= MAX_RESIDENT_THREADS;
  if (machine->first_unstarted < machine->end_unstarted && room) {
    note_novelty(machine);
    Block* block = start_cluster(machine);
    block->previous = current ? current : block;
    block->next = current ? current->next : block;
    block->previous->next = block->next->previous = block;
    machine->running = block->cluster->blocks[first_bit(machine, block->cluster->live)];
  } else if (current) {
    ++machine->visits;
    machine->running = current->next;
  } else {
    stop(machine, FINISHED);
  }
}

COLD void end_cluster(Machine* machine, const Cluster* cluster) {
  Block* first = cluster->blocks[0];
  first->previous->next = first->next;
  first->next->previous = first->previous;
  machine->running = (machine->resident_blocks -= cluster->size) ? first->previous : nullptr;
  LOOP for (u32 rank = 0; rank < cluster->size; ++rank) {
    cluster->blocks[rank]->next = machine->free_blocks;
    machine->free_blocks = cluster->blocks[rank];
  }
  if (machine->fuel < 0) {
    machine->fault.detail = start_slice(machine);
    stop(machine, PAUSED);
  }
  change_block(machine);
}

// Runs a block of the cluster that has a thread ready, if there is one.
HOT bool turn_to_active_block(Machine* machine, const Cluster* cluster) {
  u32 active = 0;
  EACH_BIT(rank, cluster->live) active |= u32(cluster->blocks[rank]->active != 0) << rank;
  if (active) machine->running = cluster->blocks[first_bit(machine, active)];
  return active;
}

// No thread of the running block is ready.
COLD void stall(Machine* machine) {
  Block* block = machine->running;
  Cluster* cluster = block->cluster;
  if (!block->live && cluster->live >> block->rank & 1) {
    cluster->live &= ~(1u << block->rank);
    if (block->visits.count) check_visits_are_over(machine, block);
  }
  if (!cluster->live) return end_cluster(machine, cluster);
  if (turn_to_active_block(machine, cluster)) return;
  EACH_BIT(rank, cluster->live) {
    Block* member = cluster->blocks[rank];
    EACH_BIT(index, member->live) {
      Warp* warp = &member->warps[index];
      if (warp->parked) wake(member, warp, warp->parked);
      warp->parked = 0;
    }
  }
  if (!turn_to_active_block(machine, cluster)) {
    report_cluster_deadlock(machine, cluster);
    report_deadlock(cluster->blocks[__ffs(cluster->live) - 1]);
  }
  if (++cluster->stalls < STALLS_PER_VISIT && ++cluster->idle_stalls < IDLE_STALLS_PER_VISIT)
    return;
  cluster->stalls = cluster->idle_stalls = 0;
  change_block(machine);
}

HOT Thread* take_ready_lane(Machine* machine, Block* block, Warp* warp, u32 first_index) {
  u32 lane = first_bit(machine, warp->ready);
  warp->ready &= ~(1u << lane);
  if (!(warp->fresh >> lane & 1)) return warp->lanes[lane];
  warp->fresh &= ~(1u << lane);
  return start_thread(machine, block, warp, first_index + lane);
}

HOT Thread* choose(Machine* machine) {
  LOOP for (;;) {
    Block* block = machine->running;
    if (!block->active) {
      stall(machine);
      continue;
    }
    u32 index = first_bit(machine, block->active);
    Warp* warp = &block->warps[index];
    if (warp->ready) return take_ready_lane(machine, block, warp, index * WARP);
    if (warp->converging) {
      converge(warp);
    } else {
      block->active &= ~(1u << index);
    }
  }
}

EXPORT void kv_run_threads(void* first);

HOT void switch_to(Thread* next, void** save) {
  if (next->stack_pointer) {
    host_kv_switch_stack(save, next->stack_pointer);
  } else {
    host_kv_start_stack(save, next, next, kv_run_threads);
  }
}

COLD Thread* choose_anew(Machine* machine) { return choose(machine); }

// Who runs while this thread waits for others of its warp.
HOT Thread* successor(Thread* thread) {
  Warp* warp = thread->warp;
  u32 ready = warp->ready;
  if (!ready || warp->fresh) return choose_anew(thread->machine());
  u32 lane = first_bit(thread->machine(), ready);
  warp->ready = ready & ~(1u << lane);
  return warp->lanes[lane];
}

// Returns once the thread has been woken and chosen.
COLD void suspend(Thread* thread) {
  Thread* next = choose(thread->machine());
  if (next != thread) switch_to(next, &thread->stack_pointer);
}

// Frees the thread's stack, and returns who runs next.
HOT Thread* retire(Thread* thread) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  Warp* warp = thread->warp;
  warp->live &= ~(1u << thread->lane());
  if (!warp->live) block->live &= ~(1u << thread->index / WARP);
  bool is_missed = warp->gathering | warp->at_barrier | block->open_barriers | block->informed;
  if (is_missed) after_exit(thread);
  machine->progressed = true;
  thread->next_free = machine->free_threads;
  machine->free_threads = thread;
  if (is_missed || !warp->ready) return choose_anew(machine);
  return take_ready_lane(machine, block, warp, thread->index & -WARP);
}

// Threads that never wait follow one another on the same stack.
EXPORT void kv_run_threads(void* first) {
  auto* thread = static_cast<Thread*>(first);
  LOOP for (;;) {
    reinterpret_cast<void (*)(Thread*)>(thread->controls->launch.kernel->entry)(thread);
    Thread* next = retire(thread);
    if (next != thread) switch_to(next, &thread->stack_pointer);
  }
}

EXPORT void kv_exit(Thread* thread) { switch_to(retire(thread), &thread->stack_pointer); }

// Lets all the others run first.
COLD void park(Thread* thread) {
  thread->polls = 0;
  thread->machine()->parked = true;
  thread->warp->parked |= 1u << thread->lane();
  suspend(thread);
}

EXPORT u64 kv_shared_bytes(Thread* thread) {
  const Launch& launch = thread->controls->launch;
  return launch.shared[0].offset + launch.dynamic_smem_size;
}
