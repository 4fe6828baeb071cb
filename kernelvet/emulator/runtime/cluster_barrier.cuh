// barrier.cluster, at which every live thread of a cluster arrives in each phase.
#pragma once

#include "collectives.cuh"

// Ends the phase if nobody is missing. `latest` has just arrived or lost a lane.
COLD void complete_cluster_phase(Machine* machine, Cluster* cluster, const Warp* latest) {
  if (latest->live & ~latest->cluster_arrived) return;
  EACH_BIT(rank, cluster->live) {
    const Block* block = cluster->blocks[rank];
    EACH_BIT(index, block->live) {
      if (block->warps[index].live & ~block->warps[index].cluster_arrived) return;
    }
  }
  LOOP for (u32 rank = 0; rank < cluster->size; ++rank) {
    Block* block = cluster->blocks[rank];
    cluster->arriving = join(machine, cluster->arriving, block->departed.facts);
    EACH_BIT(index, block->live) {
      Warp* warp = &block->warps[index];
      if (warp->at_cluster_barrier) wake(block, warp, warp->at_cluster_barrier);
      warp->at_cluster_barrier = warp->cluster_arrived = 0;
    }
  }
  cluster->released = cluster->arriving;
  cluster->phases += 1;
  cluster->is_arriving = false;
}

EXPORT void kv_arrive_in_cluster(Thread* thread, u64 releases, u64 site) {
  Block* block = thread->block;
  Cluster* cluster = block->cluster;
  kv_meet(thread, SYNC, ~0u, site);
  cluster->arriving = publish_arrival(thread, cluster->arriving, releases, thread->warp->synced);
  cluster->is_arriving = block->informed = true;
  waits_of(thread).cluster_arrived = cluster->phases + 1;
  thread->warp->cluster_arrived |= 1u << thread->lane();
  complete_cluster_phase(thread->machine(), cluster, thread->warp);
}

EXPORT void kv_wait_in_cluster(Thread* thread, u64 site) {
  Block* block = thread->block;
  Waits& waits = waits_of(thread);
  waits.cluster_waited = max(waits.cluster_waited + 1, waits.cluster_arrived);
  thread->site = site;
  LOOP while (block->cluster->phases < waits.cluster_waited) {
    thread->warp->at_cluster_barrier |= 1u << thread->lane();
    suspend(thread);
  }
  block->cluster_waited = max(block->cluster_waited, waits.cluster_waited);
  hear(thread, block->cluster->released);
  kv_acquire(thread, CLUSTER_SCOPE);
}

// No thread of the cluster can run. Returns unless one of them waits at this barrier.
COLD void report_cluster_deadlock(Machine* machine, const Cluster* cluster) {
  Thread *waiter = nullptr, *missing = nullptr;
  EACH_BIT(rank, cluster->live) {
    const Block* block = cluster->blocks[rank];
    EACH_BIT(index, block->live) {
      const Warp& warp = block->warps[index];
      if (u32 lanes = warp.at_cluster_barrier) waiter = warp.lanes[__ffs(lanes) - 1];
      if (u32 lanes = warp.live & ~warp.cluster_arrived) missing = warp.lanes[__ffs(lanes) - 1];
    }
  }
  if (waiter) fail_beside(waiter, CLUSTER_DEADLOCK, missing ? missing : waiter);
}
