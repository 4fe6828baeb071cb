// Fences, releases and acquires: how facts pass from thread to thread through a word of memory.
#pragma once

#include "clusters.cuh"

// Adds all that the thread knows to have happened before its fence.
COLD const Facts* publish(const Thread* thread, const Facts* facts, u32 fenced) {
  const Warp* warp = thread->warp;
  facts = join(thread->machine(), facts, thread->knowledge.facts);
  u32 covered = min(thread->block->synced, fenced);
  facts = add_fact(thread, facts, BLOCK_SUBJECT, covered);
  if (min(warp->synced, fenced) > covered) {
    covered = min(warp->synced, fenced);
    facts = add_fact(thread, facts, FIRST_WARP_SUBJECT + thread->index / WARP, covered);
  }
  EACH_BIT(lane, warp->seen ? ~0u : 0) {
    u32 heard = min(warp->seen[thread->lane()][lane], fenced);
    if (heard > covered) facts = add_fact(thread, facts, thread->index / WARP * WARP + lane, heard);
  }
  if (u32 shuffled = min(thread->shuffled, fenced); shuffled > covered) {
    facts = add_fact(thread, facts, FIRST_SHUFFLED_SUBJECT + thread->index / WARP, shuffled);
  }
  return fenced > covered ? add_fact(thread, facts, thread->index, fenced) : facts;
}

// For an arrival at a barrier, at this time. A relaxed one releases only what a fence has, and,
// unless checks are strict, reads: they have been made by then.
COLD const Facts* publish_arrival(const Thread* thread, const Facts* facts, bool releases,
                                  u32 time) {
  if (releases) return publish(thread, facts, time);
  facts = publish(thread, facts, thread->knowledge.fenced[BLOCK_SCOPE]);
  return add_fact(thread, facts, FIRST_SHUFFLED_SUBJECT + thread->index / WARP, time);
}

HOT u64 release_key(const Thread* thread, u64 address, Scope scope) {
  u64 word = address & -4;  // a small atomic may be written as its word, and read by itself
  if (scope == DEVICE_SCOPE) return word;
  if (is_shared(address)) word = offset_in_slot(word) << 4 | owner_of(thread, address)->rank;
  const Block* audience = scope == BLOCK_SCOPE ? thread->block : thread->block->cluster->blocks[0];
  return word * GOLDEN + (scope << 32 | audience->number);
}

// What has been released through an address, to the threads of this block, cluster or grid.
HOT const Facts* released(const Thread* thread, u64 address, Scope scope) {
  u64 key = release_key(thread, address, scope);
  return static_cast<const Facts*>(find(thread->machine()->releases, key));
}

COLD void set_released(Thread* thread, u64 address, Scope scope, const Facts* facts) {
  Machine* machine = thread->machine();
  machine->fuel -= WORK_PER_RELEASE;
  u64 key = release_key(thread, address, scope);
  auto* value = const_cast<Facts*>(facts);
  if (find(machine->releases, key)) {
    probe(machine->releases, key)->value = value;
  } else if (facts) {
    insert(machine, &machine->launch_arena, &machine->releases, key, value);
  }
}

// Called for a volatile or atomic write of a new value, by a thread that knows of a fence.
COLD void release(Thread* thread, u64 address, u64 value) {
  u32 fenced[SCOPES];
  for (u32 scope = 0; scope < SCOPES; ++scope) fenced[scope] = thread->knowledge.fenced[scope];
  // The first thread to take a lock could as well have been the last. So opening one releases only
  // as widely as taking it acquired.
  const Lock& lock = thread->lock;
  if (thread->holds_lock && lock.address == address && lock.open_value == value) {
    for (u32 scope = 0; scope < SCOPES; ++scope) {
      if (!lock.acquired[scope] || fenced[scope] <= lock.acquired[scope]) fenced[scope] = 0;
    }
    thread->holds_lock = false;
  }
  if (is_shared(address)) fenced[DEVICE_SCOPE] = 0;
  if (thread->machine()->cluster_blocks == 1) fenced[CLUSTER_SCOPE] = fenced[DEVICE_SCOPE];
  auto reach = [&](Scope scope) {
    const Facts* facts = publish(thread, released(thread, address, scope), fenced[scope]);
    set_released(thread, address, scope, facts);
  };
  if (fenced[DEVICE_SCOPE]) reach(DEVICE_SCOPE);
  if (fenced[CLUSTER_SCOPE] > fenced[DEVICE_SCOPE]) reach(CLUSTER_SCOPE);
  if (fenced[BLOCK_SCOPE] > fenced[CLUSTER_SCOPE]) reach(BLOCK_SCOPE);
}

// Called for a volatile or atomic read. It orders what follows, but for stale copies in the cache.
COLD void observe(Thread* thread, u64 address) {
  Machine* machine = thread->machine();
  Knowledge& knowledge = thread->knowledge;
  const Facts* facts = join(machine, released(thread, address, DEVICE_SCOPE), knowledge.facts);
  facts = join(machine, released(thread, address, BLOCK_SCOPE), facts);
  if (machine->cluster_blocks > 1) {
    facts = join(machine, released(thread, address, CLUSTER_SCOPE), facts);
  }
  if (facts == knowledge.facts) return;
  knowledge.acquired = acquired_facts(knowledge);
  knowledge.unacquired = machine->launch.strict;
  knowledge.facts = facts;
  thread->block->informed = true;
}

// The acquiring half of a fence, or of a read.
EXPORT void kv_acquire(Thread* thread, u64 scope) {
  Block* block = thread->block;
  thread->knowledge.unacquired = false;
  bool is_wide = scope == DEVICE_SCOPE || (scope == CLUSTER_SCOPE && block->cluster->size > 1);
  if (is_wide && thread->knowledge.facts) {
    if (block->acquirer != thread->index) {
      block->acquired_earlier = join(thread->machine(), block->acquired, block->acquired_earlier);
    }
    block->acquired = thread->knowledge.facts;
    block->acquirer = thread->index;
  }
  LOOP for (u32 covered = 0; thread->holds_lock && covered <= scope; ++covered) {
    if (!thread->lock.acquired[covered]) thread->lock.acquired[covered] = ++block->now;
  }
}

// A shuffle or a vote does not order the lanes' own accesses. But they can tell each other what
// they have learnt, as cooperative groups do, and, unless checks are strict, that their fences are
// done.
COLD void after_shuffle(Machine* machine, Block* block, Warp* warp, u32 lanes) {
  bool strict = machine->launch.strict;
  u32 time = ++block->now;
  EACH_BIT(lane, lanes) warp->lanes[lane]->shuffled = time;
  if (!block->informed) return;
  Knowledge pool = {};
  collect_knowledge(warp, lanes, &pool);
  EACH_BIT(lane, strict ? 0 : lanes) {
    const Thread* member = warp->lanes[lane];
    pool.facts = publish(member, pool.facts, member->knowledge.fenced[BLOCK_SCOPE]);
  }
  EACH_BIT(lane, lanes) {
    Knowledge& own = warp->lanes[lane]->knowledge;
    own = {
        pool.facts, {own.fenced[0], own.fenced[1], own.fenced[2]}, pool.unacquired, pool.acquired};
  }
}
