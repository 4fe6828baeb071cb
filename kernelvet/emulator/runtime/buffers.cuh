// What Python calls between launches to map, declare and copy global memory.
#pragma once

#include "cells.cuh"
#include "footprints.cuh"

COLD void empty_region(Machine* machine, Region* region) {
  LOOP for (u64 i = region->pages.count ? 1ull << region->pages.bits : 0; i--;) {
    auto* page = static_cast<Page*>(region->pages.entries[i].value);
    if (!page) continue;
    page->next_spare = machine->spare_pages;
    machine->spare_pages = page;
  }
  *region = {region->next_used, region->used};
}

HOT Region* unused_host_region(Machine* machine) {
  u64 index = 0;
  LOOP while (index < machine->host_region_count && machine->host_regions[index].base) index += 1;
  if (index == MAX_BUFFERS) return nullptr;
  machine->host_region_count = max(machine->host_region_count, index + 1);
  return &machine->host_regions[index];
}

// Returns the device address, which is `base` unless that is 0. Returns 0 past the limits.
EXPORT u64 kv_map(Machine* machine, u8* host, u64 size, u64 base) {
  if (size > REGION_MIDDLE / 2 || (!base && machine->buffer_count == MAX_BUFFERS)) return 0;
  if (!base) {
    u64 number = FIRST_BUFFER_REGION + machine->buffer_count++;
    base = number << REGION_BITS | REGION_MIDDLE | u64(host) % PAGE;
  }
  Region* region = numbered_region(machine, base);
  if (!region && !(region = unused_host_region(machine))) return 0;
  empty_region(machine, region);
  region->base = base;
  region->size = size;
  region->host = host;
  if (!region->used) {
    region->used = true;
    region->next_used = machine->used_regions;
    machine->used_regions = region;
  }
  return base;
}

// Returns the size of the buffer that was there.
EXPORT u64 kv_unmap(Machine* machine, u64 address) {
  Region* region = find_region(machine, address);
  u64 size = region ? region->size : 0;
  if (region) empty_region(machine, region);
  return size;
}

EXPORT u8* kv_host_address(Machine* machine, u64 address) {
  const Region* region = find_region(machine, address);
  return region ? region->host + (address - region->base) : nullptr;
}

struct Declaration {
  u64 address, itemsize, writable, initialised, rank;
  i64 shape_then_strides[1];
};

// Declares a tensor with at least one element. Returns FINISHED, or what went wrong.
EXPORT u64 kv_declare(Machine* machine, const Declaration* tensor) {
  Region* region = find_region(machine, tensor->address);
  if (!region) return STRAY_READ;
  u64 size = sizeof(Footprint) + tensor->rank * sizeof(Axis);
  auto* footprint = static_cast<Footprint*>(try_allocate(machine, &machine->case_arena, size));
  if (!footprint) return OUT_OF_MEMORY;
  footprint->start = tensor->address;
  footprint->run = tensor->itemsize;
  footprint->writable = tensor->writable;
  footprint->initialised = tensor->initialised;
  footprint->rank = 0;
  LOOP for (u64 axis = 0; axis < tensor->rank; ++axis) {
    u64 extent = tensor->shape_then_strides[axis];
    i64 stride = tensor->shape_then_strides[tensor->rank + axis];
    if (extent == 1 || !stride) continue;
    u64 magnitude = stride < 0 ? -stride : stride;
    if (magnitude > region->size / tensor->itemsize / (extent - 1)) return STRAY_READ;
    footprint->axes[footprint->rank++] = {magnitude * tensor->itemsize, extent};
    if (stride < 0) footprint->start -= magnitude * tensor->itemsize * (extent - 1);
  }
  simplify(footprint);
  if (footprint->start < region->base || footprint->end > region->base + region->size)
    return STRAY_READ;
  attach(region, footprint);
  return FINISHED;
}

// The next launch prepares the line again.
COLD Line* line_for_host(Machine* machine, Region* region, u64 address) {
  turn_to_page(machine, region, address / PAGE);
  Line* line = line_in(region->recent_page, address);
  prepare(machine, region, line, address);
  line->launch = 0;
  return line;
}

// Leaves the first byte that is at fault in the machine's report.
COLD void check_each_line(void* argument) {
  auto* machine = static_cast<Machine*>(argument);
  Report& copy = machine->fault;
  Region* region = find_region(machine, copy.address);
  u64 start = copy.address, end = start + copy.size;
  LOOP for (u64 address = start & -LINE; address < end; address += LINE) {
    Line* line = line_for_host(machine, region, address);
    u64 bytes = bytes_in_line(address, start, end);
    if (u64 refused = bytes & ~(copy.detail ? line->writable : line->spanned)) {
      copy.address = address + __ffsll(refused) - 1;
      bool is_element = refused & -refused & line->element;
      stop(machine, !copy.detail ? STRAY_READ : is_element ? READ_ONLY_WRITE : STRAY_WRITE);
    }
    if (copy.detail) line->initialised |= bytes;
  }
  stop(machine, FINISHED);
}

// Checks a read or a write by the host. Returns FINISHED, or what is wrong.
EXPORT u64 kv_access(Machine* machine, u64 address, u64 size, u64 write) {
  machine->fault.address = address;
  machine->fault.size = size;
  machine->fault.detail = write;
  if (!size) return FINISHED;
  const Region* region = find_region(machine, address);
  if (!region) return write ? STRAY_WRITE : STRAY_READ;
  LOOP for (const Footprint* known = region->footprints; known; known = known->older) {
    if (address < known->start || address > known->end || size > known->end - address) continue;
    if (!write) return FINISHED;
    if (known->rank || !known->writable) continue;
    if (known->initialised) return FINISHED;
    if (size < PAGE) break;  // or many small copies would make the list long
    Declaration written = {address, size, true, true, 0};
    return kv_declare(machine, &written);
  }
  start_on_boot_stack(machine, check_each_line);
  return machine->fault.event;
}

HOT Use use_of(const Line* line, u32 cell) {
  if (line->writes && line->writes[cell].block) return WRITTEN;
  if (line->updates && line->updates[2 * cell].block) return ATOMICALLY;
  if (!line->reads || !line->reads[2 * cell].block) return UNUSED;
  return is_weak(line->reads[2 * cell].strength) ? READ : ATOMICALLY;
}

// Marks each byte with the last launch's use of it.
EXPORT void kv_touched(Machine* machine, u64 start, u64 size, u8* marks) {
  const Region* region = find_region(machine, start);
  LOOP for (u64 address = start & -LINE; region && address < start + size; address += LINE) {
    auto* page = static_cast<Page*>(find(region->pages, address / PAGE));
    if (!page || !is_prepared(machine, page, address)) continue;
    const Line* line = line_in(page, address);
    LOOP for (u64 at = max(address, start); at < min(address + LINE, start + size); ++at) {
      marks[at - start] = use_of(line, at % LINE >> line->cell_bits);
    }
  }
}

// Gives a bit for each byte of the buffer at `start`, which is set if the byte is initialised.
EXPORT void kv_initialised(Machine* machine, u64 start, u64* masks) {
  const Region* region = find_region(machine, start);
  LOOP for (u64 address = start; region && address < start + region->size; address += LINE) {
    auto* page = static_cast<Page*>(find(region->pages, address / PAGE));
    Line line = {};
    if (page && page->prepared >> (address % PAGE / LINE) & 1) line = *line_in(page, address);
    apply_footprints(region, &line, address);
    *masks++ = line.initialised | ~line.element;
  }
}

COLD void initialise_each_line(void* argument) {
  auto* machine = static_cast<Machine*>(argument);
  u64 start = machine->fault.address;
  const auto* masks = reinterpret_cast<const u64*>(machine->fault.detail);
  Region* region = find_region(machine, start);
  LOOP for (u64 address = start; address < start + region->size; address += LINE, ++masks) {
    if (*masks) line_for_host(machine, region, address)->initialised |= *masks;
  }
  stop(machine, FINISHED);
}

// The reverse of kv_initialised. Returns FINISHED, or the limit that it met.
EXPORT u64 kv_initialise(Machine* machine, u64 start, const u64* masks) {
  machine->fault.address = start;
  machine->fault.detail = u64(masks);
  start_on_boot_stack(machine, initialise_each_line);
  return machine->fault.event;
}
