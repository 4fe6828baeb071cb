// Warp instructions. Each lane leaves its operands in its exchange; the last to come does the work.
#pragma once

#include "access.cuh"
#include "matrices.cuh"

// The low byte of an operation is a Collective, and the rest is its form.
HOT bool same_meeting(const Thread* a, const Thread* b) {
  return a->operation == b->operation && !((a->mask ^ b->mask) & a->warp->live);
}

HOT u32* shuffled_words(Thread* thread) {
  return reinterpret_cast<u32*>(thread->exchange + FIRST_SHUFFLED);
}

COLD void read_idle_lane(Thread* thread, u32 source, u32 count) {
  note_hazard(thread, IDLE_LANE_READ, thread->site, source, thread->mask);
  bool poisoned = poisons(thread->machine(), thread->site);
  host_memset(shuffled_words(thread), poisoned ? thread->controls->launch.poison : 0, 4 * count);
}

// The first two words of a lane's exchange name its source. The first then says if that was in
// range.
template <u32 MODE>
COLD void shuffle(Warp* warp, u32 lanes, u32 count) {
  u32 sent[WARP][MOST_SHUFFLED_WORDS];
  auto copy = [count](u32* to, const u32* from) {
    if (count == 1) {
      *to = *from;
    } else {
      for (u32 i = 0; i < MOST_SHUFFLED_WORDS; i += 4) host_copy_16_bytes(to + i, from + i);
    }
  };
  EACH_BIT(lane, lanes) copy(sent[lane], shuffled_words(warp->lanes[lane]));
  EACH_BIT(lane, lanes) {
    Thread* thread = warp->lanes[lane];
    auto* operands = reinterpret_cast<u32*>(thread->exchange);
    int step = operands[0] % WARP, segment = operands[1] >> 8 & 31;
    int start = lane & segment, bound = start | (operands[1] & 31 & ~segment);
    int source = MODE == SHUFFLE_UP     ? lane - step
                 : MODE == SHUFFLE_DOWN ? lane + step
                 : MODE == SHUFFLE_BFLY ? lane ^ step
                                        : start | (step & ~segment);
    bool in_range = operands[0] = MODE == SHUFFLE_UP ? source >= bound : source <= bound;
    if (!in_range) source = lane;
    if (lanes >> source & 1) {
      copy(shuffled_words(thread), sent[source]);
    } else {
      read_idle_lane(thread, source, count);
    }
  }
}

COLD void match(Warp* warp, u32 lanes) {
  EACH_BIT(lane, lanes) {
    u64* exchange = warp->lanes[lane]->exchange;
    u32 alike = 0;
    EACH_BIT(other, lanes) alike |= u32(warp->lanes[other]->exchange[0] == exchange[0]) << other;
    exchange[FIRST_RESULT] = alike;
    exchange[FIRST_RESULT + 1] = lanes;
  }
}

// Operands come extended to 64 bits by their own signedness.
COLD void reduce(Warp* warp, u32 lanes, u32 kind) {
  i64 total = 0;
  bool first = true;
  EACH_BIT(lane, lanes) {
    i64 value = warp->lanes[lane]->exchange[0];
    total = kind == BALLOT       ? total | value << lane
            : first              ? value
            : kind == REDUCE_ADD ? total + value
            : kind == REDUCE_MIN ? min(total, value)
            : kind == REDUCE_MAX ? max(total, value)
            : kind == REDUCE_AND ? total & value
            : kind == REDUCE_OR  ? total | value
                                 : total ^ value;
    first = false;
  }
  EACH_BIT(lane, lanes) {
    warp->lanes[lane]->exchange[FIRST_RESULT] = total;
    warp->lanes[lane]->exchange[FIRST_RESULT + 1] = lanes;
  }
}

COLD void meet_if_complete(Thread* thread) {
  Warp* warp = thread->warp;
  u32 lanes = thread->mask & warp->live;
  if (lanes & ~warp->gathering) return;
  EACH_BIT(lane, lanes) {
    if (!same_meeting(thread, warp->lanes[lane])) return;
  }
  u64 kind = u8(thread->operation), form = thread->operation >> 8;
  if (kind == MATRICES && ~lanes) fail(thread, PARTIAL_WARP, thread->site, 0, 0, lanes);
  if (kind == SYNC || kind == MATRICES) {
    order_lanes(thread->machine(), thread->block, warp, lanes);
  } else {
    after_shuffle(thread->machine(), thread->block, warp, lanes);
  }
  if (kind == MATRICES) {
    run_matrix_steps(thread->block, warp, reinterpret_cast<const MatrixStep*>(form));
  } else if (kind == MATCH) {
    match(warp, lanes);
  } else if (kind >= BALLOT) {
    reduce(warp, lanes, kind);
  }
  if (kind == SHUFFLE_UP) shuffle<SHUFFLE_UP>(warp, lanes, form);
  if (kind == SHUFFLE_DOWN) shuffle<SHUFFLE_DOWN>(warp, lanes, form);
  if (kind == SHUFFLE_BFLY) shuffle<SHUFFLE_BFLY>(warp, lanes, form);
  if (kind == SHUFFLE_IDX) shuffle<SHUFFLE_IDX>(warp, lanes, form);
  warp->gathering &= ~lanes;
  wake(thread->block, warp, lanes);
}

COLD Thread* come_last(Thread* thread) {
  u32 mask = thread->mask;
  if (!(mask >> thread->lane() & 1)) fail(thread, OUTSIDE_MASK, thread->site, 0, 0, mask);
  meet_if_complete(thread);
  return successor(thread);
}

// Returns the thread to hand over to.
EXPORT Thread* kv_gather(Thread* thread, u64 operation, u64 mask, u64 site) {
  Warp* warp = thread->warp;
  thread->operation = operation;
  thread->mask = mask;
  thread->site = site;
  warp->gathering |= 1u << thread->lane();
  bool awaits_others = mask & warp->live & ~warp->gathering && mask >> thread->lane() & 1;
  return awaits_others ? successor(thread) : come_last(thread);
}

EXPORT void kv_meet(Thread* thread, u64 operation, u64 mask, u64 site) {
  Thread* next = kv_gather(thread, operation, mask, site);
  if (next != thread) switch_to(next, &thread->stack_pointer);
}

// Once no other lane can move, those at the earliest activemask go on together.
COLD void converge(Warp* warp) {
  u64 earliest = ~0ull;
  EACH_BIT(lane, warp->converging) earliest = min(earliest, warp->lanes[lane]->operation);
  u32 together = 0;
  EACH_BIT(lane, warp->converging) {
    together |= u32(warp->lanes[lane]->operation == earliest) << lane;
  }
  EACH_BIT(lane, together) warp->lanes[lane]->mask = together;
  warp->converging &= ~together;
  warp->ready |= together;
}

EXPORT u64 kv_active_mask(Thread* thread, u64 instruction, u64 site) {
  thread->operation = site << 32 | instruction;
  thread->warp->converging |= 1u << thread->lane();
  suspend(thread);
  return thread->mask;
}
