// Proxy fences. A thread's write reaches the asynchronous proxy, or that of tensor maps, only if it
// happens before a fence by some thread, and that fence before the read.
#pragma once

#include "releases.cuh"

// A fence, and what happened before it.
struct Fence {
  Access at;
  u32 block_synced, warp_synced;
  const Facts* facts;
  u64 address;  // of the tensor map that it acquired
};

// A thread's or a block's fences of one kind, newest first.
struct FenceList {
  const Fence* fence;
  const FenceList* older;
};

HOT Table* fences_for(const Thread* thread, Proxy proxy) {
  return proxy == ASYNC_SHARED ? &thread->block->cluster->fences : &thread->machine()->fences;
}

HOT u64 fences_key(u32 block, u32 subject, Proxy proxy) {
  return subject_key(block, 4 * subject + proxy);
}

EXPORT void kv_fence_proxy(Thread* thread, u64 kind, u64 address) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  auto proxy = Proxy(kind);
  Arena* arena = proxy == ASYNC_SHARED ? &block->arena : &machine->launch_arena;
  machine->fuel -= WORK_PER_RELEASE;
  u32 time = ++block->now;
  Fence* fence = make<Fence>(machine, arena);
  *fence = {access_at(thread, 0), block->synced, thread->warp->synced,
            thread->warp->seen ? publish(thread, nullptr, time) : thread->knowledge.facts, address};
  auto enter = [&](u32 subject) {
    u64 key = fences_key(block->number, subject, proxy);
    auto* head = find_or_make<FenceList>(machine, arena, fences_for(thread, proxy), key);
    FenceList* older = head->fence ? make<FenceList>(machine, arena) : nullptr;
    if (older) *older = *head;
    *head = {fence, older};
  };
  enter(thread->index);
  enter(BLOCK_SUBJECT);
}

HOT bool lies_between(const Access& write, const Fence& fence, const Thread* reader) {
  bool follows = false;
  if (write.block == fence.at.block) {
    bool same_warp = write.thread / WARP == fence.at.thread / WARP;
    u32 met = max(fence.block_synced, same_warp ? fence.warp_synced : 0);
    follows = write.time < (write.thread == fence.at.thread ? fence.at.time : met);
  }
  return (follows || is_among(reader->machine(), write, fence.facts)) && precedes(fence.at, reader);
}

// A fence between the write and the reader, if there is one: the writer's own, or else one in the
// reader's block or the writer's.
COLD const Fence* find_fence(const Thread* reader, const Access& write, Proxy proxy,
                             u64 address = 0) {
  LOOP for (u32 step = 0; step < 3; ++step) {
    u32 block = step == 1 ? reader->block->number : write.block;
    u64 key = fences_key(block, step ? BLOCK_SUBJECT : write.thread, proxy);
    auto* list = static_cast<const FenceList*>(find(*fences_for(reader, proxy), key));
    LOOP for (; list && (block != write.block || write.time < list->fence->at.time);
              list = list->older) {
      if (list->fence->address == address && lies_between(write, *list->fence, reader)) {
        return list->fence;
      }
    }
  }
  return nullptr;
}
