// Memory that is given back all at once, and a hash table that lives in it.
#pragma once

#include "reports.cuh"

constexpr u64 SMALLEST_CHUNK = 16 << 10;
constexpr u64 LARGEST_CHUNK = 64 << 20;

COLD bool grow(Machine* machine, Arena* arena, u64 needed) {
  u64 size = arena->newest ? min(2 * arena->newest->size, LARGEST_CHUNK) : SMALLEST_CHUNK;
  size = max(size, needed + sizeof(Chunk));
  if (machine->state_bytes + size > MAX_STATE_GIB << 30) return false;
  auto* chunk = static_cast<Chunk*>(host_malloc(size));
  if (!chunk) return false;
  machine->state_bytes += size;
  *chunk = {arena->newest, size};
  *arena = {chunk, reinterpret_cast<u8*>(chunk + 1), reinterpret_cast<u8*>(chunk) + size};
  return true;
}

HOT void* try_allocate(Machine* machine, Arena* arena, u64 size) {
  size = (size + 7) & ~7ull;
  if (size > u64(arena->end - arena->next) && !grow(machine, arena, size)) return nullptr;
  arena->next += size;
  return arena->next - size;
}

// Only during a launch, which ends if there is no memory.
COLD void* allocate(Machine* machine, Arena* arena, u64 size) {
  void* memory = try_allocate(machine, arena, size);
  if (size && !memory) stop(machine, OUT_OF_MEMORY);
  return memory;
}

HOT void* allocate_aligned(Machine* machine, Arena* arena, u64 size) {
  return reinterpret_cast<void*>((u64(allocate(machine, arena, size + LINE)) + LINE - 1) & -LINE);
}

// One small object, which is not cleared.
template <class T>
HOT T* take(Machine* machine, Arena* arena) {
  static_assert(sizeof(T) % 8 == 0);
  u8* next = arena->next;
  if (sizeof(T) > u64(arena->end - next))
    return static_cast<T*>(allocate(machine, arena, sizeof(T)));
  arena->next = next + sizeof(T);
  return reinterpret_cast<T*>(next);
}

template <class T>
HOT T* make(Machine* machine, Arena* arena, u64 count = 1) {
  u64 size = count * sizeof(T);
  return static_cast<T*>(host_memset(allocate(machine, arena, size), 0, size));
}

COLD void free_chunks(Machine* machine, Chunk* chunk) {
  LOOP while (chunk) {
    Chunk* older = chunk->older;
    machine->state_bytes -= chunk->size;
    host_free(chunk);
    chunk = older;
  }
}

// Keeps the newest chunk, so that small cases never reach malloc.
COLD void recycle(Machine* machine, Arena* arena) {
  if (!arena->newest) return;
  free_chunks(machine, arena->newest->older);
  arena->newest->older = nullptr;
  arena->next = reinterpret_cast<u8*>(arena->newest + 1);
}

HOT Table::Entry* probe(const Table& table, u64 key) {
  u64 slot = key * GOLDEN >> (64 - table.bits);
  LOOP while (table.entries[slot].key && table.entries[slot].key != key) {
    slot = (slot + 1) & ((1ull << table.bits) - 1);
  }
  return &table.entries[slot];
}

HOT void* find(const Table& table, u64 key) {
  return table.count ? probe(table, key)->value : nullptr;
}

// The key must be new.
COLD void insert(Machine* machine, Arena* arena, Table* table, u64 key, void* value) {
  u64 capacity = table->count ? 1ull << table->bits : 0;
  if (2 * table->count >= capacity) {
    Table wider = {nullptr, table->count ? table->bits + 1 : 3, table->count};
    wider.entries = make<Table::Entry>(machine, arena, 1ull << wider.bits);
    LOOP for (u64 i = 0; i < capacity; ++i) {
      if (table->entries[i].key) *probe(wider, table->entries[i].key) = table->entries[i];
    }
    *table = wider;
  }
  *probe(*table, key) = {key, value};
  ++table->count;
}

// The value under this key, which is made of zeros if there is none.
template <class T>
HOT T* find_or_make(Machine* machine, Arena* arena, Table* table, u64 key) {
  auto* value = static_cast<T*>(find(*table, key));
  if (!value) insert(machine, arena, table, key, value = make<T>(machine, arena));
  return value;
}
