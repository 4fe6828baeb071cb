// Block barriers. As on a GPU they count warps, and a warp arrives once all its live lanes have.
#pragma once

#include "cluster_barrier.cuh"

// A barrier instruction's operands, as packed in Thread::operation.
struct Arrival {
  u32 threads;  // 0 for the whole block
  u16 barrier;
  u8 mode;
};

HOT Arrival arrival_of(const Thread* thread) {
  u64 packed = thread->operation;
  return {u32(packed), u16(packed >> 32), u8(packed >> 48)};
}

COLD void open_if_complete(Machine* machine, Block* block, u32 number) {
  Barrier& barrier = block->barriers[number];
  u32 warps = (machine->block_threads + WARP - 1) / WARP;
  bool all_wait = barrier.waiting == block->live && barrier.expected <= warps;
  if (!all_wait && (!barrier.expected || barrier.arrivals < barrier.expected)) return;
  bool everyone = all_wait && barrier.arrivals == __popc(barrier.waiting);
  u32 time = ++block->now;
  Knowledge& pool = barrier.knowledge;
  if (everyone) {
    block->synced = time;
    if (block->informed) learn(machine, &pool, block->departed);
  } else {
    block->informed = true;
  }
  if (block->informed) {
    EACH_BIT(index, barrier.waiting) {
      const Warp* warp = &block->warps[index];
      collect_knowledge(warp, warp->live, &pool);
      const Thread* member = warp->lanes[__ffs(warp->live) - 1];
      if (!everyone) learn_fact(member, &pool, FIRST_WARP_SUBJECT + index, time);
    }
  }
  EACH_BIT(index, barrier.waiting) {
    Warp* warp = &block->warps[index];
    if (block->informed) spread_knowledge(warp, warp->live, pool);
    warp->votes = barrier.votes;
    warp->voters = barrier.voters;
    warp->at_barrier = 0;
    wake(block, warp, warp->live);
  }
  block->open_barriers &= ~(1u << number);
}

COLD void arrive_as_warp(Machine* machine, Block* block, Warp* warp) {
  Thread* leader = warp->first_at_barrier;
  Arrival arrival = arrival_of(leader);
  Barrier& barrier = block->barriers[arrival.barrier];
  if (!(block->open_barriers >> arrival.barrier & 1)) barrier = {};
  block->open_barriers |= 1u << arrival.barrier;
  if (arrival.mode == ALIGNED && !arrival.threads) {
    Thread* first = barrier.first_aligned;
    if (first && first->site != leader->site) fail_beside(leader, DIVERGED, first);
    barrier.first_aligned = leader;
  }
  if (u32 earlier = barrier.expected * WARP;
      earlier && arrival.threads && earlier != arrival.threads) {
    fail(leader, UNEVEN_BARRIER, leader->site, arrival.barrier, arrival.threads, earlier);
  }
  barrier.expected = arrival.threads / WARP;
  barrier.arrivals += 1;
  barrier.votes += warp->new_votes;
  barrier.voters += __popc(warp->live);
  if (arrival.mode == ARRIVE) {
    order_lanes(machine, block, warp, warp->live);
    Knowledge& pool = barrier.knowledge;
    learn(machine, &pool, leader->knowledge);
    learn_fact(leader, &pool, FIRST_WARP_SUBJECT + leader->index / WARP, block->now);
    block->informed = true;
    warp->at_barrier = 0;
    wake(block, warp, warp->live);
  } else {
    barrier.waiting |= warp_bit(block, warp);
  }
  open_if_complete(machine, block, arrival.barrier);
}

// Returns the thread to hand over to.
EXPORT Thread* kv_barrier(Thread* thread, u64 number, u64 threads, u64 mode, u64 vote, u64 site) {
  if (number >= BARRIERS || threads % WARP || (mode == ARRIVE && !threads)) {
    fail(thread, BAD_BARRIER, site, number, threads);
  }
  Warp* warp = thread->warp;
  thread->site = site;
  thread->operation = threads | number << 32 | mode << 48;
  if (!warp->at_barrier) {
    warp->first_at_barrier = thread;
    warp->new_votes = 0;
  }
  Thread* first = warp->first_at_barrier;
  bool apart = first->operation != thread->operation || (mode == ALIGNED && first->site != site);
  if (apart) fail_beside(thread, DIVERGED, first);
  warp->new_votes += vote;
  warp->at_barrier |= 1u << thread->lane();
  if (warp->at_barrier != warp->live) return successor(thread);
  arrive_as_warp(thread->machine(), thread->block, warp);
  return choose_anew(thread->machine());
}

// How many threads voted true at the last barrier, and above that how many took part.
EXPORT u64 kv_votes(Thread* thread) {
  return u64(thread->warp->voters) << 32 | thread->warp->votes;
}

COLD void report_partial_warpgroup(Block* block);

COLD void report_deadlock(Block* block) {
  report_partial_warpgroup(block);
  EACH_BIT(index, block->live) {
    const Warp* warp = &block->warps[index];
    if (!warp->gathering) continue;
    Thread* waiter = warp->lanes[__ffs(warp->gathering) - 1];
    EACH_BIT(lane, waiter->mask & warp->live) {
      const Thread* other = warp->lanes[lane];
      if (!(warp->gathering >> lane & 1) || !same_meeting(waiter, other)) {
        fail_beside(waiter, UNMET_MASK, other, waiter->mask);
      }
    }
  }
  Thread* first = block->warps[__ffs(block->live) - 1].first_at_barrier;
  fail_beside(first, DEADLOCK, block->warps[31 - __clz(block->live)].first_at_barrier);
}

// A thread that has returned holds nobody up.
COLD void after_exit(Thread* thread) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  Warp* warp = thread->warp;
  if (block->informed) learn(machine, &block->departed, thread->knowledge);
  block->last_exit = access_at(thread, thread->exit_site);
  if (block->cluster->is_arriving) complete_cluster_phase(machine, block->cluster, warp);
  EACH_BIT(lane, warp->gathering) {
    if (warp->gathering >> lane & 1) meet_if_complete(warp->lanes[lane]);
  }
  if (warp->live) {
    if (warp->at_barrier == warp->live) arrive_as_warp(machine, block, warp);
  } else {
    EACH_BIT(number, block->open_barriers) open_if_complete(machine, block, number);
  }
}
