// cp.async.bulk.tensor and cp.reduce.async.bulk.tensor: a box of a tensor map, a row at a time.
#pragma once

#include "bulk_copies.cuh"
#include "collectives.cuh"

constexpr u32 MAX_RANK = 5, MAX_BOX_DIM = 256, MAX_ELEMENT_STRIDE = 8;
constexpr u64 BOX_ALIGNMENT = 128;  // in shared memory
constexpr u16 NAN_FILL = 0x7ff7;    // repeated, it is a NaN of every floating type

// A map that this launch wrote must have been released to the proxy of tensor maps, and acquired.
COLD void check_map_is_fenced(Thread* thread, u64 address, u32 site) {
  LOOP for (u64 done = 0; done < sizeof(TensorMap);) {
    Piece piece = first_piece(thread, address + done, sizeof(TensorMap) - done);
    const Access* writes = piece.line ? piece.line->writes : nullptr;
    LOOP for (u32 cell = writes ? piece.first_cell() : 0; writes && cell < piece.end_cell();
              ++cell) {
      const Access& write = writes[cell];
      if (!write.block || (cell > piece.first_cell() && same_record(write, writes[cell - 1])))
        continue;
      Event event = !precedes(write, thread)                         ? RACING_READ
                    : !find_fence(thread, write, TENSOR_MAP_RELEASE) ? UNRELEASED_TENSOR_MAP
                    : !find_fence(thread, write, TENSOR_MAP_ACQUIRE, address)
                        ? UNACQUIRED_TENSOR_MAP
                        : FINISHED;
      if (event)
        note_race({thread, nullptr, address, 1}, event, access_at(thread, site), write, true);
    }
    done += piece.size;
  }
}

// Whether cuTensorMapEncodeTiled could have made it, for a copy of this rank.
HOT bool is_valid(const TensorMap& map, u32 rank) {
  if (map.rank + 1 != rank || map.elemtype > MAP_TF32_FTZ || map.swizzle_mode > 3) return false;
  u32 row = map.box_dim[0] * element_bytes(map.elemtype);
  if (row % BULK_ALIGNMENT || (map.swizzle_mode && row > 16 << map.swizzle_mode)) return false;
  LOOP for (u32 axis = 0; axis < rank; ++axis) {
    if (map.box_dim[axis] - 1 >= MAX_BOX_DIM) return false;
    if (map.element_stride[axis] - 1 >= MAX_ELEMENT_STRIDE) return false;
    if (axis && map.global_stride[axis - 1] % BULK_ALIGNMENT) return false;
  }
  return true;
}

COLD void read_map(Thread* thread, u64 address, u32 rank, u32 site, TensorMap* map) {
  u64 region = address >> REGION_BITS;
  if (region == SHARED_REGION || region == LOCAL_REGION) {
    fail(thread, MISPLACED_TENSOR_MAP, site, address);
  }
  if (region != CONSTANT_REGION) {
    check_alignment(thread, address, 64, site);
    check_map_is_fenced(thread, address, site);
  }
  LOOP for (u64 i = 0; i < sizeof(TensorMap); i += 16) {
    copy_bytes(reinterpret_cast<u8*>(map) + i, kv_load(thread, address + i, 16, site, UNCACHED),
               16);
  }
  if (map->interleave_layout - 1 < 2) stop(thread->machine(), INTERLEAVED_MAP);
  if (!is_valid(*map, rank)) fail(thread, BAD_TENSOR_MAP, site, address, rank);
}

// The part of a tensor that one copy moves, and how it lies in shared memory.
struct Box {
  TensorMap map;
  i64 corner[MAX_RANK];
  u32 counts[MAX_RANK];
  u32 rows, row_bytes;
  u32 pitch;               // a swizzled row takes the swizzle's whole span
  u32 inside, inside_end;  // the bytes of each row that are within the tensor's first axis

  u64 extent(u32 axis) const { return u64(map.global_dim[axis] - 1) + 1; }

  // Whether the row lies within the tensor, and if so the address of its byte `inside`.
  bool find_row(u32 row, u64* address) const {
    *address = map.global_address + corner[0] * element_bytes(map.elemtype) + inside;
    LOOP for (u32 axis = 1; axis <= map.rank; ++axis) {
      u64 index = corner[axis] + row % counts[axis] * map.element_stride[axis];
      if (index >= extent(axis)) return false;
      *address += index * map.global_stride[axis - 1];
      row /= counts[axis];
    }
    return inside < inside_end;
  }

  // What the swizzle flips in the offset of each 16 bytes of a row at this shared address.
  u32 flips(u64 address) const { return (address >> 7 & ((1 << map.swizzle_mode) - 1)) << 4; }
};

// The coordinates are in the thread's exchange.
COLD void find_box(Thread* thread, u64 map_address, u32 rank, u64 shared, u32 site, Box* box) {
  LOOP for (u32 axis = 0; axis < rank; ++axis) box->corner[axis] = int(thread->exchange[axis]);
  read_map(thread, map_address, rank, site, &box->map);
  const TensorMap& map = box->map;
  i64 size = element_bytes(map.elemtype), width = map.box_dim[0];
  check_alignment(thread, shared, BOX_ALIGNMENT, site);
  check_alignment(thread, map.global_address + box->corner[0] * size, BULK_ALIGNMENT, site);
  u64 rows = 1;
  LOOP for (u32 axis = 1; axis < rank; ++axis) {
    rows *= box->counts[axis] = (map.box_dim[axis] - 1) / map.element_stride[axis] + 1;
  }
  box->rows = min(rows, 1ull << SLOT_BITS);  // by when it has left shared memory
  box->row_bytes = width * size;
  box->pitch = map.swizzle_mode ? 16 << map.swizzle_mode : box->row_bytes;
  box->inside = min(max(-box->corner[0], 0ll), width) * size;
  box->inside_end = min(max(i64(box->extent(0)) - box->corner[0], 0ll), width) * size;
}

// A map of tf32 rounds as it loads: to nearest, with ties to even.
COLD void round_to_tf32(u8* bytes, u32 size) {
  auto* words = reinterpret_cast<u32*>(bytes);
  LOOP for (u32 i = 0; i < size / 4; ++i) {
    bool is_nan = words[i] << 1 > 0xff000000;
    words[i] = (is_nan ? ~0u >> 1 : words[i] + 0xfff + (words[i] >> 13 & 1)) & 0xffffe000;
  }
}

EXPORT void kv_load_box(Thread* thread, u64 to, u64 map, u64 rank, u64 barrier, u64 mask,
                        u64 site) {
  Box box;
  find_box(thread, map, rank, to, site, &box);
  Delivery delivery;
  start_delivery(delivery, thread, TENSOR_COPY, site, to, barrier, mask);
  if (!delivery.count) return;
  alignas(16) u8 row[STAGED_BYTES], swizzled[BOX_ALIGNMENT];
  LOOP for (u32 number = 0; number < box.rows; ++number) {
    u64 from;
    u32 size = box.find_row(number, &from) ? box.inside_end - box.inside : 0;
    LOOP for (u32 i = 0; size < box.row_bytes && i < box.row_bytes / 2; ++i) {
      reinterpret_cast<u16*>(row)[i] = box.map.fill_mode ? NAN_FILL : 0;
    }
    if (size) read_async(delivery.reading(), from, size, row + box.inside);
    if (box.map.elemtype >= MAP_TF32) round_to_tf32(row + box.inside, size);
    u32 offset = number * box.pitch, flips = box.flips(to + offset);
    if (!flips) {
      delivery.write(offset, box.row_bytes, row);
    } else if (box.row_bytes == box.pitch) {
      LOOP for (u32 i = 0; i < box.pitch; i += 16) copy_bytes(swizzled + (i ^ flips), row + i, 16);
      delivery.write(offset, box.pitch, swizzled);
    } else {
      LOOP for (u32 i = 0; i < box.row_bytes; i += 16)
          delivery.write(offset + (i ^ flips), 16, row + i);
    }
  }
  delivery.finish(box.rows * box.row_bytes);
}

EXPORT void kv_store_box(Thread* thread, u64 map, u64 rank, u64 from, u64 reduction, u64 site) {
  Box box;
  find_box(thread, map, rank, from, site, &box);
  LOOP for (u32 axis = 0; axis < rank; ++axis) {
    if (box.corner[axis] < 0) fail(thread, NEGATIVE_CORNER, site, 0, axis, -box.corner[axis]);
  }
  BulkStore store;
  start_bulk_store(store, thread, TENSOR_COPY, site, from);
  // A GPU clips a row only to whole multiples of 16 bytes, and writes past the map's extent.
  u32 size = (box.inside_end + BULK_ALIGNMENT - 1) & -BULK_ALIGNMENT;
  alignas(16) u8 row[STAGED_BYTES];
  LOOP for (u32 number = 0; number < box.rows; ++number) {
    u64 to, start = from + number * box.pitch;
    if (!box.find_row(number, &to)) continue;
    LOOP for (u32 i = 0; i < size; i += 16) {
      read_async(store.reading, start + (i ^ box.flips(start)), 16, row + i);
    }
    reduce_async(store.writing, to, size, row, reduction, box.map.elemtype);
  }
  thread->controls->fuel -= u64(box.rows) * box.row_bytes / BYTES_PER_UNIT_OF_WORK;
}

// tensormap.cp_fenceproxy, which a whole warp runs.
EXPORT void kv_publish_map(Thread* thread, u64 to, u64 from, u64 site) {
  kv_meet(thread, SYNC, ~0u, site);
  if (thread->lane() == __ffs(thread->warp->live) - 1) {
    LOOP for (u64 i = 0; i < sizeof(TensorMap); i += 16) {
      const u8* data = kv_load(thread, from + i, 16, site, PLAIN);
      kv_store(thread, to + i, read_word(data, 8), read_word(data + 8, 8), 16, site);
    }
    kv_fence_proxy(thread, TENSOR_MAP_RELEASE, 0);
  }
  kv_meet(thread, SYNC, ~0u, site);
}
