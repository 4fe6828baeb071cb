// Which accesses happen before which.
//
// Each block has a clock that ticks whenever its threads synchronise, and each access is stamped
// with it. Whole-block and whole-warp meetings are one number each. Anything finer, and all that
// crosses blocks through a fence and a flag, is a set of facts that threads hand on.
#pragma once

#include "arena.cuh"

constexpr u32 FIRST_WARP_SUBJECT = 1024;
constexpr u32 BLOCK_SUBJECT = FIRST_WARP_SUBJECT + WARP;

// What has been released through one address.
struct Release {
  const Facts* facts[2];  // by scope
  u32 block;              // the one whose threads may take the block-scope facts
};

// Multiplying spreads the keys, which keeps the trie shallow.
HOT u64 subject_key(u64 block, u32 subject) { return (block << 11 | subject) * GOLDEN; }

COLD u64 known_until(const Facts* facts, u64 key) {
  LOOP for (u64 path = key; facts && !facts->leaf; path <<= 1) {
    facts = path >> 63 ? facts->one : facts->zero;
  }
  return facts && facts->key == key ? facts->time : 0;
}

HOT const Facts* branch(const Facts* facts, u32 depth, u64 bit) {
  if (!facts->leaf) return bit ? facts->one : facts->zero;
  return (facts->key << depth) >> 63 == bit ? facts : nullptr;
}

// Costs in proportion to what differs, because equal parts are shared.
COLD const Facts* join(Machine* machine, const Facts* a, const Facts* b, u32 depth = 0) {
  if (a == b || !b) return a;
  if (!a) return b;
  if (a->leaf && b->leaf && a->key == b->key) return a->time >= b->time ? a : b;
  const Facts* zero = join(machine, branch(a, depth, 0), branch(b, depth, 0), depth + 1);
  const Facts* one = join(machine, branch(a, depth, 1), branch(b, depth, 1), depth + 1);
  if (!a->leaf && a->zero == zero && a->one == one) return a;
  if (!b->leaf && b->zero == zero && b->one == one) return b;
  Facts* both = make<Facts>(machine, &machine->launch_arena);
  both->zero = zero;
  both->one = one;
  return both;
}

COLD const Facts* add_fact(const Thread* thread, const Facts* facts, u32 subject, u32 time) {
  Machine* machine = thread->machine();
  u64 key = subject_key(thread->block->number, subject);
  if (time <= known_until(facts, key)) return facts;
  Facts* fact = make<Facts>(machine, &machine->launch_arena);
  fact->key = key;
  fact->time = time;
  fact->leaf = true;
  return join(machine, facts, fact);
}

COLD void learn(Machine* machine, Knowledge* learner, const Knowledge& news) {
  learner->facts = join(machine, learner->facts, news.facts);
  learner->fenced[BLOCK_SCOPE] = max(learner->fenced[BLOCK_SCOPE], news.fenced[BLOCK_SCOPE]);
  learner->fenced[DEVICE_SCOPE] = max(learner->fenced[DEVICE_SCOPE], news.fenced[DEVICE_SCOPE]);
}

HOT bool same_warp(const Thread* thread, const Access& access) {
  return access.block == thread->block->number && access.thread / WARP == thread->index / WARP;
}

COLD bool heard_of(const Thread* thread, const Access& access) {
  if (same_warp(thread, access)) {
    const Warp* warp = thread->warp;
    if (access.time < warp->synced) return true;
    if (warp->seen && access.time < warp->seen[thread->lane()][access.thread % WARP]) return true;
  }
  const Facts* facts = thread->knowledge.facts;
  if (!facts) return false;
  u32 warp_subject = FIRST_WARP_SUBJECT + access.thread / WARP;
  return access.time < known_until(facts, subject_key(access.block, BLOCK_SUBJECT)) ||
         access.time < known_until(facts, subject_key(access.block, warp_subject)) ||
         access.time < known_until(facts, subject_key(access.block, access.thread));
}

// Whether there was no such access, or it was the thread's own, or a block barrier lies between.
HOT bool plainly_precedes(const Access& access, const Thread* thread) {
  const Block* block = thread->block;
  if (access.block != block->number) return !access.block;
  return access.time < block->synced || access.thread == thread->index;
}

HOT bool may_have_heard(const Thread* thread, const Access& access) {
  return thread->knowledge.facts || (same_warp(thread, access) && access.time < thread->block->now);
}

// Whether an earlier access, if there was one, happens before what the thread does now.
HOT bool precedes(const Access& access, const Thread* thread) {
  return plainly_precedes(access, thread) || heard_of(thread, access);
}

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
  return fenced > covered ? add_fact(thread, facts, thread->index, fenced) : facts;
}

HOT bool is_shared(u64 address) { return address >> REGION_BITS == SHARED_REGION; }

HOT u64 release_key(const Thread* thread, u64 address) {
  if (!is_shared(address)) return address;
  return 1ull << 63 | u64(thread->block->number) << 32 | u32(address);
}

COLD void release(Thread* thread, u64 address) {
  Machine* machine = thread->machine();
  machine->fuel -= WORK_A_RELEASE;
  u64 key = release_key(thread, address);
  auto* released = static_cast<Release*>(find(machine->releases, key));
  if (!released) {
    released = make<Release>(machine, &machine->launch_arena);
    insert(machine, &machine->launch_arena, &machine->releases, key, released);
  }
  const u32* fenced = thread->knowledge.fenced;
  const Facts** facts = released->facts;
  if (fenced[DEVICE_SCOPE]) {
    facts[DEVICE_SCOPE] = publish(thread, facts[DEVICE_SCOPE], fenced[DEVICE_SCOPE]);
  }
  if (fenced[BLOCK_SCOPE] > fenced[DEVICE_SCOPE]) {
    if (released->block != thread->block->number) facts[BLOCK_SCOPE] = nullptr;
    released->block = thread->block->number;
    facts[BLOCK_SCOPE] = publish(thread, facts[BLOCK_SCOPE], fenced[BLOCK_SCOPE]);
  }
}

// Every volatile or atomic read acquires: NVIDIA's own samples put no fence after one.
COLD void acquire(Thread* thread, u64 address) {
  Machine* machine = thread->machine();
  auto* released = static_cast<Release*>(find(machine->releases, release_key(thread, address)));
  if (!released) return;
  const Facts*& facts = thread->knowledge.facts;
  facts = join(machine, released->facts[DEVICE_SCOPE], facts);
  if (released->block == thread->block->number) {
    facts = join(machine, released->facts[BLOCK_SCOPE], facts);
  }
  thread->block->informed = true;
}

COLD void collect_knowledge(const Warp* warp, u32 lanes, Knowledge* pool) {
  EACH_BIT(lane, lanes) learn(warp->lanes[lane]->machine(), pool, warp->lanes[lane]->knowledge);
}

COLD void spread_knowledge(Warp* warp, u32 lanes, const Knowledge& pool) {
  EACH_BIT(lane, lanes) warp->lanes[lane]->knowledge = pool;
}

// Orders all that these lanes did before all that they will do.
COLD void order_lanes(Machine* machine, Block* block, Warp* warp, u32 lanes) {
  u32 time = ++block->now;
  if (block->informed) {
    Knowledge pool = {};
    collect_knowledge(warp, lanes, &pool);
    spread_knowledge(warp, lanes, pool);
  }
  if (lanes == warp->live) {
    warp->synced = time;
    return;
  }
  if (!warp->seen) warp->seen = make<u32[WARP]>(machine, &block->arena, WARP);
  u32* merged = warp->seen[__ffs(lanes) - 1];
  u32 others = lanes & (lanes - 1);
  EACH_BIT(lane, others) {
    LOOP for (u32 i = 0; i < WARP; ++i) merged[i] = max(merged[i], warp->seen[lane][i]);
  }
  EACH_BIT(lane, lanes) merged[lane] = time;
  EACH_BIT(lane, others) host_memcpy(warp->seen[lane], merged, sizeof(u32[WARP]));
}
