// Distributed shared memory: finding another block's, and seeing that it is there while it is used.
#pragma once

#include "arrays.cuh"
#include "order.cuh"

// The latest use of a block's shared memory by one thread of another block, or by one queue of
// asynchronous work. The block may exit only once it knows that this is over.
struct Visit {
  Access access;
  u32 cluster_arrived;
  u64 address;
  u64 key;  // of the mbarrier that counted it, with the phase
  u32 time;
};

// The rank in an address that mapa made, and a huge number for any other.
HOT u32 mapped_rank(const Machine* machine, u64 address) {
  bool may_be_mapped =
      machine->cluster_blocks > 1 && machine->launch.kernel->shared_count <= CLUSTER_SLOTS;
  return may_be_mapped ? slot_of(address) / CLUSTER_SLOTS - 1 : ~0u;
}

HOT Block* owner_of(const Thread* thread, u64 address) {
  u32 rank = mapped_rank(thread->machine(), address);
  return rank < thread->machine()->cluster_blocks ? thread->block->cluster->blocks[rank]
                                                  : thread->block;
}

COLD bool is_in_cluster(const Thread* thread, u32 block_number) {
  const Cluster* cluster = thread->block->cluster;
  LOOP for (u32 rank = 0; rank < cluster->size; ++rank) {
    if (cluster->blocks[rank]->number == block_number) return true;
  }
  return false;
}

// The address as its own block knows it.
HOT u64 local_address(const Machine* machine, u64 address) {
  u64 rank = mapped_rank(machine, address);
  return rank < machine->cluster_blocks ? address - ((rank + 1) * CLUSTER_SLOTS << SLOT_BITS)
                                        : address;
}

// mapa. A rank that the cluster lacks is a fault only once the address is used.
EXPORT u64 kv_map_to_rank(Thread* thread, u64 address, u64 rank) {
  u64 local = local_address(thread->machine(), address);
  if (rank == thread->block->rank) return local;
  return local + (min(rank + 1, SLOTS / CLUSTER_SLOTS - 1) * CLUSTER_SLOTS << SLOT_BITS);
}

EXPORT u64 kv_rank_of(Thread* thread, u64 address) { return owner_of(thread, address)->rank; }

EXPORT u64 kv_is_own(Thread* thread, u64 address) {
  return owner_of(thread, address) == thread->block;
}

// How many phases of the cluster's barrier do not wait for what the thread does now.
HOT u32 cluster_phases_passed(const Thread* thread) {
  return max(thread->block->cluster->phases, waits_of(thread).cluster_arrived);
}

COLD Visit* visit(Thread* thread, Block* owner, u64 address, const Access& access) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  bool has_heard_of_others = block->cluster_waited || block->acquired;
  bool has_ended = !owner->live;
  if (owner != block && (has_ended || !has_heard_of_others)) {
    blame(machine, BLOCK_GONE, access, address, 0, 0, has_ended ? owner->last_exit : access);
    stop(machine, has_heard_of_others ? BLOCK_GONE : BLOCK_UNSTARTED);
  }
  u64 key = access.block == ASYNCHRONOUS ? machine->completions[access.time].key
                                         : subject_key(block->number, thread->index);
  Visit* latest = find_or_make<Visit>(machine, &owner->arena, &owner->visits, key);
  *latest = {access, cluster_phases_passed(thread), address};
  return latest;
}

// Called when the block's last thread has ended. A relaxed cluster barrier is enough for a thread's
// own access, but not for asynchronous work.
COLD void check_visits_are_over(Machine* machine, const Block* block) {
  const Facts* known = block->departed.facts;
  LOOP for (u64 i = 1ull << block->visits.bits; i--;) {
    auto* latest = static_cast<const Visit*>(block->visits.entries[i].value);
    if (!latest || is_among(machine, latest->access, known)) continue;
    if (latest->access.block != ASYNCHRONOUS) {
      if (latest->cluster_arrived < block->cluster_waited) continue;
      if (latest->key && latest->time < known_until(known, latest->key)) continue;
    }
    blame(machine, BLOCK_GONE, latest->access, latest->address, 0, 0, block->last_exit);
    stop(machine, BLOCK_GONE);
  }
}
