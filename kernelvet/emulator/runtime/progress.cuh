// Slices of work, and telling a launch that goes round in circles from one that is only slow.
//
// After a few quiet slices, in which no thread ended and no memory changed, the machine watches for
// a while. Each backward jump then compares the thread's stack, registers included, with a snapshot
// that is renewed at doubling intervals (Brent's search for a cycle). If every thread that can run
// keeps coming back to its snapshot, the launch will never end.
#pragma once

#include "order.cuh"

constexpr u64 QUIET_SLICES_BEFORE_WATCHING = 4;
constexpr u64 SHORTEST_WATCH = 8;
constexpr u64 SLICES_PER_WATCHED_SLICE = 16;  // because watching is slow

HOT u64 work_done(const Machine* machine) {
  return machine->work + WORK_PER_SLICE - machine->fuel - machine->held_fuel;
}

// Something has happened that may not have happened before.
HOT void note_novelty(Machine* machine) {
  machine->repeating_since = work_done(machine);
  machine->visits = 0;
}

// Returns the work that has been done since a thread last ended.
COLD u64 start_slice(Machine* machine) {
  u64 spent = work_done(machine) - machine->work;
  machine->work += spent;
  machine->idle_work = machine->progressed ? 0 : machine->idle_work + spent;
  u64 quiet = machine->progressed || machine->changed ? 0 : machine->quiet_slices + 1;
  u64 start = 1ull << (63 - __clzll(quiet | 1));  // of the latest watch
  machine->quiet_slices = quiet;
  u64 length = SHORTEST_WATCH + start / SLICES_PER_WATCHED_SLICE;
  machine->watching = quiet >= QUIET_SLICES_BEFORE_WATCHING && quiet - start < length;
  machine->progressed = machine->changed = machine->repeated = machine->parked = false;
  machine->held_fuel = machine->watching ? WORK_PER_SLICE : 0;  // so that every jump calls
  machine->fuel = WORK_PER_SLICE - machine->held_fuel;
  if (quiet == start) {
    ++machine->watch;
    note_novelty(machine);
  }
  return machine->idle_work;
}

HOT bool matches(Snapshot& snapshot, const u64* stack, u32 size) {
  if (size != snapshot.size) return false;
  if (stack[snapshot.differed] != snapshot.words[snapshot.differed]) return false;
  LOOP for (u32 i = 0; i < size; ++i) {
    if (stack[i] == snapshot.words[i]) continue;
    snapshot.differed = i;
    return false;
  }
  return true;
}

// Runs on another stack, so that the thread's own holds all its registers and stays still.
COLD void compare_with_snapshot(void* argument) {
  auto* thread = static_cast<Thread*>(argument);
  Machine* machine = thread->machine();
  auto* stack = static_cast<const u64*>(thread->stack_pointer);
  u32 size = reinterpret_cast<const u64*>(thread) - stack;
  Snapshot& snapshot = thread->snapshot;
  if (snapshot.watch != machine->watch) snapshot = {nullptr, machine->watch};
  if (matches(snapshot, stack, size)) {
    snapshot.jumps = 0;
    snapshot.repeats = machine->repeated = true;
  } else if (++snapshot.jumps > snapshot.most_jumps) {
    if (size > snapshot.capacity) {
      snapshot.words = make<u64>(machine, &thread->block->arena, snapshot.capacity = size);
    }
    host_memcpy(snapshot.words, stack, size * sizeof(u64));
    snapshot.size = size;
    snapshot.most_jumps = 2 * snapshot.jumps;
    snapshot.jumps = snapshot.differed = snapshot.repeats = 0;
  }
  if (!snapshot.repeats) note_novelty(machine);
  void* never_resumed;
  host_kv_switch_stack(&never_resumed, thread->stack_pointer);
}

// At the end of a slice. Threads that poll may be waiting for any other, so all must have had
// turns.
HOT bool goes_in_circles(const Machine* machine) {
  if (machine->progressed || machine->changed || !machine->repeated) return false;
  if (machine->repeating_since > machine->work) return false;
  return !machine->parked || machine->visits > 2 * machine->resident_blocks;
}

COLD void end_slice(Thread* thread, u64 site) {
  Machine* machine = thread->machine();
  if (goes_in_circles(machine)) fail(thread, CYCLE, site);
  fail(thread, PAUSED, site, 0, machine->resident_blocks, start_slice(machine));
}

// Translated code calls this at a backward jump once the fuel is gone.
EXPORT void kv_refuel(Thread* thread, u64 site) {
  Machine* machine = thread->machine();
  if (machine->watching) {
    machine->held_fuel += machine->fuel;
    machine->fuel = 0;
    if (!machine->progressed && !machine->changed) {
      host_kv_start_stack(&thread->stack_pointer, boot_stack_top(machine), thread,
                          compare_with_snapshot);
    }
    if (machine->held_fuel >= 0) return;
  }
  end_slice(thread, site);
}

EXPORT u64 kv_clock(Thread* thread) {
  constexpr u64 CYCLES_PER_UNIT = 256;  // so that a timed wait is soon over
  --thread->controls->fuel;
  thread->machine()->changed = true;
  return work_done(thread->machine()) * CYCLES_PER_UNIT;
}

// Called on entering a function that may recurse; `needed` bounds all that it can call in turn.
EXPORT void kv_check_stack(Thread* thread, u64 position, u64 needed, u64 site) {
  if (position < u64(thread->frames + thread->frame_count) + needed)
    fail(thread, STACK_OVERFLOW, site);
  if (--thread->controls->fuel < 0) kv_refuel(thread, site);
}
