// The threads, with their stacks, and the blocks that a machine keeps from launch to launch.
#pragma once

#include "arena.cuh"

constexpr u64 STACK_COLOURS = 61;  // tops at different offsets, lest all share one cache set

COLD Thread* make_thread(Machine* machine) {
  constexpr int READ_WRITE = 3, PRIVATE_ANONYMOUS_UNRESERVED = 0x4022, NO_HUGE_PAGES = 15;
  u64 size = machine->stack_bytes;
  auto* foot =
      static_cast<u8*>(host_mmap(nullptr, size, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0));
  if (i64(foot) == -1) stop(machine, OUT_OF_MEMORY);
  host_madvise(foot, size, NO_HUGE_PAGES);
  u64 colour = machine->thread_count++ * 11 % STACK_COLOURS * LINE;
  auto* thread = reinterpret_cast<Thread*>(u64(foot + size - sizeof(Thread) - colour) & -LINE);
  thread->controls = machine;
  thread->frames = reinterpret_cast<Frame*>(foot);
  thread->next_made = machine->made_threads;
  return machine->made_threads = thread;
}

COLD Block* make_block(Machine* machine) {
  auto* block = static_cast<Block*>(host_calloc(1, sizeof(Block)));
  if (!block) stop(machine, OUT_OF_MEMORY);
  block->next_made = machine->made_blocks;
  return machine->made_blocks = block;
}

COLD void free_pools(Machine* machine) {
  LOOP while (Thread* thread = machine->made_threads) {
    machine->made_threads = thread->next_made;
    host_munmap(thread->frames, machine->stack_bytes);
  }
  LOOP while (Block* block = machine->made_blocks) {
    machine->made_blocks = block->next_made;
    free_chunks(machine, block->arena.newest);
    host_free(block);
  }
  machine->free_threads = nullptr;
  machine->free_blocks = nullptr;
  machine->thread_count = 0;
}

// Takes back the threads and blocks of a launch that ended early.
COLD void reclaim_pools(Machine* machine) {
  machine->free_threads = machine->made_threads;
  LOOP for (Thread* t = machine->made_threads; t; t = t->next_made) t->next_free = t->next_made;
  machine->free_blocks = machine->made_blocks;
  LOOP for (Block* b = machine->made_blocks; b; b = b->next_made) b->next = b->next_made;
}
