// Which accesses happen before which.
//
// Each block has a clock that ticks whenever its threads synchronise, and each access is stamped
// with it. Whole-block and whole-warp meetings are one number each. Anything finer, and all that
// crosses blocks through a fence and a flag, is a set of facts that threads hand on.
#pragma once

#include "arena.cuh"

// What a fact can be about, besides a thread.
constexpr u32 FIRST_COPIES_SUBJECT = 1024;  // a thread's cp.async
constexpr u32 FIRST_WARP_SUBJECT = 2048;
constexpr u32 FIRST_SHUFFLED_SUBJECT = FIRST_WARP_SUBJECT + WARP;  // reads that a warp shuffled
constexpr u32 BLOCK_SUBJECT = FIRST_SHUFFLED_SUBJECT + WARP;
// These count groups, or phases, in place of the block's time.
constexpr u32 FIRST_WGMMA_SUBJECT = BLOCK_SUBJECT + 1;  // a warpgroup's
constexpr u32 FIRST_BULK_READS_SUBJECT = 3072;          // of a thread's bulk stores
constexpr u32 FIRST_BULK_WRITES_SUBJECT = 4096;
constexpr u32 FIRST_MBARRIER_SUBJECT = 5120;  // by its offset, in words

constexpr u32 MEMO_BITS = 8;

// Multiplying spreads the keys, which keeps the trie shallow.
HOT u64 subject_key(u64 block, u32 subject) { return (block << 20 | subject) * GOLDEN; }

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

COLD const Facts* join_unequal(Machine* machine, const Facts* a, const Facts* b, u32 depth);

// Costs in proportion to what differs, because equal parts are shared.
HOT const Facts* join(Machine* machine, const Facts* a, const Facts* b, u32 depth = 0) {
  return a == b || !b ? a : !a ? b : join_unequal(machine, a, b, depth);
}

COLD const Facts* join_unequal(Machine* machine, const Facts* a, const Facts* b, u32 depth) {
  if (a->leaf && b->leaf && a->key == b->key) return a->time >= b->time ? a : b;
  const Facts* zero = join(machine, branch(a, depth, 0), branch(b, depth, 0), depth + 1);
  const Facts* one = join(machine, branch(a, depth, 1), branch(b, depth, 1), depth + 1);
  if (!a->leaf && a->zero == zero && a->one == one) return a;
  if (!b->leaf && b->zero == zero && b->one == one) return b;
  Facts* both = take<Facts>(machine, &machine->launch_arena);
  both->zero = zero;
  both->one = one;
  both->leaf = false;
  return both;
}

HOT const Facts* make_fact(Machine* machine, u64 key, u32 time) {
  Facts* fact = take<Facts>(machine, &machine->launch_arena);
  fact->key = key;
  fact->time = time;
  fact->leaf = true;
  return fact;
}

COLD const Facts* add_fact(const Thread* thread, const Facts* facts, u32 subject, u32 time) {
  Machine* machine = thread->machine();
  u64 key = subject_key(thread->block->number, subject);
  if (time <= known_until(facts, key)) return facts;
  return join(machine, facts, make_fact(machine, key, time));
}

template <class Function>
HOT const Facts* memoised(Machine* machine, u64 first, u64 second, Function compute) {
  if (!machine->memos) machine->memos = make<Memo>(machine, &machine->launch_arena, 1 << MEMO_BITS);
  Memo& memo = machine->memos[(first * GOLDEN + second) * GOLDEN >> (64 - MEMO_BITS)];
  if (memo.first != first || memo.second != second) memo = {first, second, compute()};
  return memo.result;
}

// The thread acquires what it waited for. Threads that knew the same still share their facts.
COLD void hear(Thread* thread, const Facts* news) {
  Machine* machine = thread->machine();
  Knowledge& own = thread->knowledge;
  if (own.unacquired) own.acquired = join(machine, own.acquired, news);
  own.facts =
      memoised(machine, u64(own.facts), u64(news), [&] { return join(machine, own.facts, news); });
  thread->block->informed = true;
}

HOT const Facts* acquired_facts(const Knowledge& knowledge) {
  return knowledge.unacquired ? knowledge.acquired : knowledge.facts;
}

COLD void learn(Machine* machine, Knowledge* learner, const Knowledge& news) {
  if (learner->unacquired || news.unacquired) {
    learner->acquired = join(machine, acquired_facts(*learner), acquired_facts(news));
    learner->unacquired = true;
  }
  learner->facts = join(machine, learner->facts, news.facts);
  for (u32 scope = 0; scope < SCOPES; ++scope) {
    learner->fenced[scope] = max(learner->fenced[scope], news.fenced[scope]);
  }
}

COLD void learn_fact(const Thread* thread, Knowledge* learner, u32 subject, u32 time) {
  learn(thread->machine(), learner, {add_fact(thread, nullptr, subject, time)});
}

HOT bool is_shared(u64 address) { return address >> REGION_BITS == SHARED_REGION; }

HOT bool in_other_block(const Thread* thread, const Access& access) {
  return access.block != thread->block->number && access.block != ASYNCHRONOUS;
}

HOT bool same_warp(const Thread* thread, const Access& access) {
  return access.block == thread->block->number && access.thread / WARP == thread->index / WARP;
}

HOT bool is_among(const Machine* machine, const Access& access, const Facts* facts) {
  if (!facts) return false;
  if (access.block == ASYNCHRONOUS) {
    Completion& completion = machine->completions[access.time];
    if (completion.known_to == facts) return true;
    if (completion.time >= known_until(facts, completion.key)) return false;
    completion.known_to = facts;
    return true;
  }
  u32 warp_subject = FIRST_WARP_SUBJECT + access.thread / WARP;
  return access.time < known_until(facts, subject_key(access.block, BLOCK_SUBJECT)) ||
         access.time < known_until(facts, subject_key(access.block, warp_subject)) ||
         access.time < known_until(facts, subject_key(access.block, access.thread));
}

// Whether the access is among these facts, or before a meeting with its lane.
COLD bool heard_of(const Thread* thread, const Access& access, const Facts* facts) {
  if (same_warp(thread, access)) {
    const Warp* warp = thread->warp;
    if (access.time < warp->synced) return true;
    if (warp->seen && access.time < warp->seen[thread->lane()][access.thread % WARP]) return true;
  }
  return is_among(thread->machine(), access, facts);
}

// Whether there was no such access, or it was the thread's own, or a block barrier lies between.
HOT bool plainly_precedes(const Access& access, const Thread* thread) {
  const Block* block = thread->block;
  if (access.block != block->number) return !access.block;
  return access.time < block->synced || access.thread == thread->index;
}

// Whether more than the clocks of its block and its warp may order the access before the thread.
HOT bool may_have_heard(const Thread* thread, const Access& access) {
  return thread->knowledge.facts || (thread->warp->seen && same_warp(thread, access));
}

// Whether an earlier access, if there was one, happens before what the thread does now.
HOT bool precedes(const Access& access, const Thread* thread) {
  return plainly_precedes(access, thread) || heard_of(thread, access, thread->knowledge.facts);
}

// Of an access that precedes the thread: whether it learnt so by more than a relaxed read.
COLD bool has_acquired(const Thread* thread, const Access& access) {
  if (plainly_precedes(access, thread)) return true;
  const Knowledge& knowledge = thread->knowledge;
  if (knowledge.unacquired && !heard_of(thread, access, knowledge.acquired)) return false;
  const Block* block = thread->block;
  return !in_other_block(thread, access) || heard_of(thread, access, block->acquired) ||
         heard_of(thread, access, block->acquired_earlier);
}

// A shuffle orders no memory, but the lanes have made their reads by the time that they meet at it.
COLD bool was_shuffled(const Thread* thread, const Access& read) {
  if (same_warp(thread, read) && read.time < thread->shuffled) return true;
  u64 key = subject_key(read.block, FIRST_SHUFFLED_SUBJECT + read.thread / WARP);
  return read.time < known_until(thread->knowledge.facts, key);
}

// What the thread does now, at this site.
HOT Access access_at(const Thread* thread, u32 site) {
  const Block* block = thread->block;
  return {block->number, PLAIN, block->now, u32(thread->index), NEWS, false, site};
}

// Names the sites at which the two threads wait.
COLD void fail_beside(Thread* thread, Event event, const Thread* other, u64 detail = 0) {
  Access place = access_at(other, other->site);
  fail(thread, event, thread->site, 0, 0, detail, &place);
}

HOT Waits& waits_of(const Thread* thread) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  if (!block->waits) block->waits = make<Waits>(machine, &block->arena, machine->block_threads);
  return block->waits[thread->index];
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
