// Barrier objects in shared memory. A phase ends once it has all its arrivals and all its bytes.
//
// The bytes of a copy are counted only when a wait has failed without them. So a kernel that tries
// just once, or waits for the phase before, goes on too early, as it may on a GPU.
#pragma once

#include "async.cuh"

constexpr u64 MAX_MBARRIER_COUNT = (1 << 20) - 1;
constexpr u64 MBARRIER_MARK = 0x7265697272616225;  // what its own eight bytes hold

struct Mbarrier {
  Block* owner;
  u64 address;  // in its own block
  u64 key;
  u32 pending, expected;  // arrivals
  i64 awaited_bytes, bytes_in_flight;
  u32 phases, first_phase;  // the second is what `phases` was at the latest init
  const Facts *arriving, *released;
  bool is_remote;  // whether another block has arrived
  u32 cluster_phases_at_init;
  Access init, inval, arrival, expectation, copy;  // the latest of each
  u32 sleeping_warps, sleepers[WARP];

  u32 parity() const { return (phases - first_phase) % 2; }
};

HOT void check_count(Thread* thread, u64 address, u64 count, u64 least, u64 site) {
  if (count < least || count > MAX_MBARRIER_COUNT) {
    fail(thread, BAD_MBARRIER_COUNT, site, address, least, count);
  }
}

EXPORT void kv_init_mbarrier(Thread* thread, u64 address, u64 count, u64 site) {
  Block* block = thread->block;
  if (!is_shared(address) || owner_of(thread, address) != block) {
    fail(thread, FOREIGN_MBARRIER, site, address);
  }
  kv_store(thread, address, MBARRIER_MARK, 0, 8, site | UNCACHED << 32);
  check_count(thread, address, count, 1, site);
  u32 subject = FIRST_MBARRIER_SUBJECT + offset_in_slot(address) / 8;
  auto* barrier =
      find_or_make<Mbarrier>(thread->machine(), &block->arena, &block->mbarriers, subject);
  u32 phases = barrier->phases;
  *barrier = {block, address, subject_key(block->number, subject), u32(count), u32(count)};
  barrier->phases = barrier->first_phase = phases;
  barrier->cluster_phases_at_init = cluster_phases_passed(thread);
  barrier->init = barrier->arrival = access_at(thread, site);
}

COLD Mbarrier* find_mbarrier(Thread* thread, u64 address, u32 site) {
  Machine* machine = thread->machine();
  if (!is_shared(address)) fail(thread, FOREIGN_MBARRIER, site, address);
  if (address % 8) fail(thread, MISALIGNED, site, address, 8);
  Block* owner = owner_of(thread, address);
  i64 offset = locate_shared(machine, local_address(machine, address), 8);
  if (offset < 0) fail(thread, STRAY_READ, site, address, 8);
  auto* barrier =
      static_cast<Mbarrier*>(find(owner->mbarriers, FIRST_MBARRIER_SUBJECT + offset / 8));
  if (!barrier || read_word(owner->shared + offset, 8) != MBARRIER_MARK ||
      (barrier->inval.block && precedes(barrier->inval, thread))) {
    fail(thread, UNSET_MBARRIER, site, address, 8);
  }
  // After fence.mbarrier_init, even a relaxed cluster barrier orders the init.
  if (!precedes(barrier->init, thread) &&
      barrier->cluster_phases_at_init >= thread->block->cluster_waited) {
    note_race({thread, nullptr, address, 8}, EARLY_MBARRIER, access_at(thread, site), barrier->init,
              true);
  }
  return barrier;
}

// For the instructions that cannot reach another block's.
HOT Mbarrier* find_own_mbarrier(Thread* thread, u64 address, u32 site) {
  Mbarrier* barrier = find_mbarrier(thread, address, site);
  if (barrier->owner != thread->block) fail(thread, FOREIGN_MBARRIER, site, address);
  return barrier;
}

EXPORT void kv_invalidate_mbarrier(Thread* thread, u64 address, u64 site) {
  find_own_mbarrier(thread, address, site)->inval = access_at(thread, site);
}

COLD void wake_sleepers(Mbarrier* barrier) {
  EACH_BIT(index, barrier->sleeping_warps) {
    Warp* warp = &barrier->owner->warps[index];
    if (u32 lanes = barrier->sleepers[index] & warp->parked) wake(barrier->owner, warp, lanes);
    warp->parked &= ~barrier->sleepers[index];
    barrier->sleepers[index] = 0;
  }
  barrier->sleeping_warps = 0;
}

// Called after any change to the counts.
COLD void end_phase_if_complete(Machine* machine, Mbarrier* barrier) {
  machine->changed = true;
  if (barrier->pending || barrier->awaited_bytes > barrier->bytes_in_flight) return;
  wake_sleepers(barrier);
  if (barrier->bytes_in_flight) return;
  if (barrier->awaited_bytes) {
    const Access& expecter = barrier->expectation.block ? barrier->expectation : barrier->arrival;
    blame(machine, SURPLUS_BYTES, barrier->copy, barrier->address, 0, -barrier->awaited_bytes,
          expecter);
    stop(machine, SURPLUS_BYTES);
  }
  const Facts* copies = make_fact(machine, barrier->key, ++barrier->phases);
  barrier->released = barrier->arriving = join(machine, barrier->arriving, copies);
  barrier->pending = barrier->expected;
  barrier->expectation.block = 0;
  barrier->owner->cluster->idle_stalls = 0;
}

HOT void count_bytes_in_flight(Machine* machine, Mbarrier* barrier) {
  if (!barrier->bytes_in_flight) return;
  barrier->awaited_bytes -= barrier->bytes_in_flight;
  barrier->bytes_in_flight = 0;
  end_phase_if_complete(machine, barrier);
}

HOT void send_bytes(const Async& work, Mbarrier* barrier, u64 bytes) {
  barrier->bytes_in_flight += bytes;
  barrier->copy = work.record;
  end_phase_if_complete(work.thread->machine(), barrier);
}

// For a thread that is about to change the counts.
COLD Mbarrier* visit_mbarrier(Thread* thread, u64 address, u32 site) {
  Mbarrier* barrier = find_mbarrier(thread, address, site);
  if (!barrier->pending) count_bytes_in_flight(thread->machine(), barrier);
  if (barrier->owner != thread->block) {
    Visit* latest = visit(thread, barrier->owner, address, access_at(thread, site));
    latest->key = barrier->key;
    latest->time = barrier->phases;
    barrier->is_remote = true;
  }
  return barrier;
}

// mbarrier.expect_tx, and complete_tx if `completes`.
EXPORT void kv_count_bytes(Thread* thread, u64 address, u64 bytes, u64 completes, u64 site) {
  Mbarrier* barrier = visit_mbarrier(thread, address, site);
  check_count(thread, address, bytes, 0, site);
  barrier->awaited_bytes += completes ? -bytes : bytes;
  (completes ? barrier->copy : barrier->expectation) = access_at(thread, site);
  end_phase_if_complete(thread->machine(), barrier);
}

// Returns the state before: the parity in the top bit, and the pending arrivals in the lower half.
EXPORT u64 kv_arrive(Thread* thread, u64 address, u64 count, u64 bytes, u64 drops, u64 releases,
                     u64 site) {
  Mbarrier* barrier = visit_mbarrier(thread, address, site);
  check_count(thread, address, bytes, 0, site);
  if (count > barrier->pending) {
    fail(thread, SURPLUS_ARRIVAL, site, address, count, barrier->pending, &barrier->init);
  }
  u64 state = u64(barrier->parity()) << 63 | barrier->pending;
  barrier->arrival = access_at(thread, site);
  if (bytes) barrier->expectation = barrier->arrival;
  barrier->awaited_bytes += bytes;
  barrier->pending -= count;
  barrier->expected -= drops ? count : 0;
  thread->machine()->fuel -= WORK_PER_RELEASE;
  barrier->arriving = publish_arrival(thread, barrier->arriving, releases, ++thread->block->now);
  bool had_sleepers = barrier->sleeping_warps;
  end_phase_if_complete(thread->machine(), barrier);
  // In one of the two orders, those whom it wakes go first. That shows a stage released too early.
  if (had_sleepers && !barrier->sleeping_warps) {
    wake(thread->block, thread->warp, 1u << thread->lane());
    suspend(thread);
  }
  return state;
}

// Returns whether the phase of this parity is over. From its second failure on, the thread sleeps
// until that may have changed, or until no other thread of its cluster can run.
EXPORT u64 kv_test_phase(Thread* thread, u64 address, u64 parity, u64 site) {
  Machine* machine = thread->machine();
  Mbarrier* barrier = find_own_mbarrier(thread, address, site);
  Waits& waits = waits_of(thread);
  if (barrier->parity() == parity) {
    bool has_failed = waits.mbarrier;
    waits.mbarrier = barrier;
    waits.site = site;
    count_bytes_in_flight(machine, barrier);
    if (!has_failed) return false;
    if (barrier->parity() == parity) {
      barrier->sleeping_warps |= 1u << thread->index / WARP;
      barrier->sleepers[thread->index / WARP] |= 1u << thread->lane();
      park(thread);
      if (barrier->parity() == parity) count_bytes_in_flight(machine, barrier);
    }
    if ((waits.timed_out = barrier->parity() == parity)) return false;
  }
  waits.mbarrier = nullptr;
  waits.timed_out = false;
  if (barrier->released) hear(thread, barrier->released);
  kv_acquire(thread, barrier->is_remote ? CLUSTER_SCOPE : BLOCK_SCOPE);
  return true;
}

// Once a launch is known to hang: if a thread is stuck at an mbarrier, reports that instead. One
// that lacks only bytes is the likeliest cause of the rest.
EXPORT void kv_explain_hang(Machine* machine) {
  const Cluster* cluster = machine->running->cluster;
  bool found = false;
  EACH_BIT(rank, cluster->live) {
    const Block* block = cluster->blocks[rank];
    LOOP for (u32 index = 0; block->waits && index < machine->block_threads; ++index) {
      const Waits& waits = block->waits[index];
      const Mbarrier* barrier = waits.mbarrier;
      if (!waits.timed_out || !(block->warps[index / WARP].live >> index % WARP & 1)) continue;
      Access wait = {block->number, PLAIN, 0, index, NEWS, false, waits.site};
      if (!barrier->pending && barrier->expectation.block) {
        return blame(machine, MISSING_BYTES, wait, barrier->address, 0, barrier->awaited_bytes,
                     barrier->expectation);
      }
      if (found) continue;
      found = true;
      blame(machine, MISSING_ARRIVALS, wait, barrier->address,
            barrier->phases - barrier->first_phase, barrier->pending, barrier->arrival);
    }
  }
}
