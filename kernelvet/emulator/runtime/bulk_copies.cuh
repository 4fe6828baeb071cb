// cp.async.bulk, cp.reduce.async.bulk, st.async and red.async, and the groups of bulk stores.
#pragma once

#include "mbarriers.cuh"
#include "reductions.cuh"

constexpr u64 BULK_ALIGNMENT = 16;
constexpr u64 STAGED_BYTES = 2048;  // the longest row of a box, and one step of a bulk copy
constexpr u64 BYTES_PER_UNIT_OF_WORK = 4;
constexpr u64 NO_MULTICAST = ~0ull;

// A copy into the shared memory of one or more blocks, each of which counts it at its own mbarrier.
struct Delivery {
  u32 count;
  u32 reader;  // the target whose phase also ends the reading
  struct Target {
    Async work;
    Mbarrier* barrier;
    u64 address;
  } targets[MAX_CLUSTER_BLOCKS];

  Async& reading() { return targets[reader].work; }

  void write(u64 offset, u64 size, const u8* from, u32 reduction = REPLACE, u32 type = 0) {
    LOOP for (u32 i = 0; i < count; ++i) {
      reduce_async(targets[i].work, targets[i].address + offset, size, from, reduction, type);
    }
  }

  void finish(u64 bytes) {
    LOOP for (u32 i = 0; i < count; ++i) send_bytes(targets[i].work, targets[i].barrier, bytes);
    reading().thread->controls->fuel -= count * bytes / BYTES_PER_UNIT_OF_WORK;
  }
};

// A block may exit with a copy in flight that involves no other, unless checks are strict. Right
// libraries do so after their last store.
HOT void keep_alive(const Async& work, Block* owner, u64 address, bool involves_others) {
  if (involves_others || work.thread->controls->launch.strict) {
    visit(work.thread, owner, address, work.record);
  }
}

COLD void start_delivery(Delivery& delivery, Thread* thread, Actor actor, u32 site, u64 address,
                         u64 barrier_address, u64 mask) {
  delivery.count = delivery.reader = 0;
  bool multicast = mask != NO_MULTICAST;
  EACH_BIT(rank, multicast ? mask : 1) {
    Delivery::Target& target = delivery.targets[delivery.count];
    u64 at = multicast ? kv_map_to_rank(thread, barrier_address, rank) : barrier_address;
    target.address = multicast ? kv_map_to_rank(thread, address, rank) : address;
    target.barrier = find_mbarrier(thread, at, site);
    Block* owner = target.barrier->owner;
    if (owner != owner_of(thread, target.address)) fail(thread, FOREIGN_MBARRIER, site, at);
    start_async_until(target.work, thread, actor, site, target.barrier->key,
                      target.barrier->phases);
    keep_alive(target.work, owner, target.address, owner != thread->block);
    if (owner == thread->block) delivery.reader = delivery.count;
    delivery.count += 1;
  }
}

// A copy from shared to global memory, whose reading and writing are waited for apart.
struct BulkStore {
  Async reading, writing;
};

COLD void start_bulk_store(BulkStore& store, Thread* thread, Actor actor, u32 site, u64 from) {
  Waits& waits = waits_of(thread);
  waits.has_stored_in_bulk = true;
  auto start = [&](Async& work, u32 first_subject) {
    u64 key = subject_key(thread->block->number, first_subject + thread->index);
    start_async_until(work, thread, actor, site, key, waits.bulk_groups);
  };
  start(store.reading, FIRST_BULK_READS_SUBJECT);
  start(store.writing, FIRST_BULK_WRITES_SUBJECT);
  keep_alive(store.reading, thread->block, from, false);
}

EXPORT void kv_commit_bulk_group(Thread* thread) { ++waits_of(thread).bulk_groups; }

EXPORT void kv_await_bulk_groups(Thread* thread, u64 groups_left, u64 only_reads) {
  const Waits& waits = waits_of(thread);
  if (!waits.has_stored_in_bulk || waits.bulk_groups <= groups_left) return;
  u32 groups = waits.bulk_groups - groups_left;
  finish_async(thread, FIRST_BULK_READS_SUBJECT + thread->index, groups);
  if (!only_reads) finish_async(thread, FIRST_BULK_WRITES_SUBJECT + thread->index, groups);
}

HOT void check_alignment(Thread* thread, u64 address, u64 alignment, u64 site) {
  if (address % alignment) fail(thread, MISALIGNED_COPY, site, address, alignment);
}

HOT void check_bulk(Thread* thread, u64 to, u64 from, u64 size, u64 site) {
  check_alignment(thread, to, BULK_ALIGNMENT, site);
  check_alignment(thread, from, BULK_ALIGNMENT, site);
  if (size % BULK_ALIGNMENT) fail(thread, BAD_COPY_SIZE, site, to, size);
}

// To shared memory, from global memory or the block's own.
EXPORT void kv_copy_bulk(Thread* thread, u64 to, u64 from, u64 size, u64 barrier, u64 mask,
                         u64 reduction, u64 type, u64 site) {
  check_bulk(thread, to, from, size, site);
  Delivery delivery;
  start_delivery(delivery, thread, BULK_COPY, site, to, barrier, mask);
  if (!delivery.count) return;
  if (is_shared(from)) keep_alive(delivery.reading(), thread->block, from, true);
  alignas(16) u8 row[STAGED_BYTES];
  LOOP for (u64 done = 0; done < size; done += STAGED_BYTES) {
    read_async(delivery.reading(), from + done, min(STAGED_BYTES, size - done), row);
    delivery.write(done, min(STAGED_BYTES, size - done), row, reduction, type);
  }
  delivery.finish(size);
}

EXPORT void kv_store_bulk(Thread* thread, u64 to, u64 from, u64 size, u64 reduction, u64 type,
                          u64 site) {
  check_bulk(thread, to, from, size, site);
  BulkStore store;
  start_bulk_store(store, thread, BULK_COPY, site, from);
  alignas(16) u8 row[STAGED_BYTES];
  LOOP for (u64 done = 0; done < size; done += STAGED_BYTES) {
    read_async(store.reading, from + done, min(STAGED_BYTES, size - done), row);
    reduce_async(store.writing, to + done, min(STAGED_BYTES, size - done), row, reduction, type);
  }
  thread->controls->fuel -= size / BYTES_PER_UNIT_OF_WORK;
}

// st.async and red.async.
EXPORT void kv_store_async(Thread* thread, u64 to, u64 low, u64 high, u64 size, u64 barrier,
                           u64 reduction, u64 type, u64 site) {
  check_alignment(thread, to, size, site);
  Delivery delivery;
  start_delivery(delivery, thread, ASYNC_STORE, site, to, barrier, NO_MULTICAST);
  u64 words[] = {low, high};
  delivery.write(0, size, reinterpret_cast<const u8*>(words), reduction, type);
  delivery.finish(size);
}
