// Finding an address in the shared, constant and local arrays, and the words at it.
#pragma once

#include "reports.cuh"

// Wraps to a huge number for an address before the array.
HOT u64 offset_in_slot(u64 address) {
  return (address & ((1ull << SLOT_BITS) - 1)) - (1ull << (SLOT_BITS - 1));
}

HOT bool fits(u64 offset, u64 size, u64 extent) {
  return offset < extent && offset + size <= extent;
}

HOT u64 read_word(const u8* data, u64 size) {
  if (size == 4) return *reinterpret_cast<const u32*>(data);
  if (size >= 8) return *reinterpret_cast<const u64*>(data);
  return size == 2 ? *reinterpret_cast<const u16*>(data) : *data;
}

HOT void write_words(u8* data, u64 size, u64 low, u64 high) {
  if (size == 4) {
    *reinterpret_cast<u32*>(data) = low;
  } else if (size >= 8) {
    *reinterpret_cast<u64*>(data) = low;
    if (size == 16) reinterpret_cast<u64*>(data)[1] = high;
  } else if (size == 2) {
    *reinterpret_cast<u16*>(data) = low;
  } else {
    *data = low;
  }
}

HOT void copy_bytes(u8* to, const u8* from, u64 size) {
  if (size != 16) return void(host_memcpy(to, from, size));
  write_words(to, 16, read_word(from, 8), read_word(from + 8, 8));
}

// A bit for each byte that is not zero.
HOT u64 nonzero_bytes(u64 word) {
  constexpr u64 LOW = 0x7f7f7f7f7f7f7f7f;
  return ((word | ((word & LOW) + LOW)) & ~LOW) * 0x0002040810204081 >> 56;
}

// The offset in the block's shared memory, or -1 outside every array.
HOT i64 locate_shared(const Machine* machine, u64 address, u64 size) {
  u64 slot = slot_of(address), offset = offset_in_slot(address);
  if (slot >= machine->launch.kernel->shared_count) return -1;
  const Array& array = machine->launch.shared[slot];
  return fits(offset - array.offset, size, array.size) ? offset : -1;
}

// The address of a place in the block's shared memory. Between arrays, it is past the end of one.
HOT u64 shared_address(const Machine* machine, u32 offset) {
  const Array* arrays = machine->launch.shared;
  u64 slot = offset >= arrays[0].offset ? 0 : machine->launch.kernel->shared_count - 1;
  LOOP while (slot > 1 && offset < arrays[slot].offset) slot -= 1;
  return (SHARED_REGION << REGION_BITS) + ((2 * slot + 1) << (SLOT_BITS - 1)) + offset;
}

// As locate_shared, for an access that need only overlap an array. Sets a bit for each byte inside.
COLD i64 locate_overlap(const Machine* machine, u64 address, u64 size, u64* inside) {
  i64 start = -1;
  *inside = 0;
  LOOP for (u64 i = 0; i < size; ++i) {
    i64 offset = locate_shared(machine, address + i, 1);
    if (offset < 0) continue;
    start = offset - i;
    *inside |= 1ull << (address + i) % LINE;
  }
  return start;
}

HOT const u8* locate_constant(const Machine* machine, u64 address, u64 size) {
  const Kernel* kernel = machine->launch.kernel;
  u64 slot = slot_of(address), offset = offset_in_slot(address);
  if (slot >= kernel->constant_count) return nullptr;
  const Array& array = kernel->constants[slot];
  if (!fits(offset, size, array.size)) return nullptr;
  if (slot < kernel->parameter_count) return machine->arguments + array.offset + offset;
  return machine->launch.symbols[array.offset].host + offset;
}

HOT u64* written_bits(const Frame& frame) {
  return reinterpret_cast<u64*>(frame.data + ((frame.size + 7) & ~7ull));
}

HOT const Frame* locate_frame(const Thread* thread, u64 address, u64 size) {
  u64 slot = slot_of(address);
  u64 extent = slot < thread->frame_count ? thread->frames[slot].size : 0;
  return fits(offset_in_slot(address), size, extent) ? &thread->frames[slot] : nullptr;
}
