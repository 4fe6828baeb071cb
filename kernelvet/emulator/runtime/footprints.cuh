// Which bytes of global memory belong to a tensor. Worked out for each line when it is first
// touched, so that nothing costs in proportion to a span.
#pragma once

#include "arena.cuh"

constexpr u64 REGION_MIDDLE = 1ull << (REGION_BITS - 1);

// The bits for the bytes [start, end) in the line at `line`.
HOT u64 bytes_in_line(u64 line, u64 start, u64 end) {
  if (end <= line || start >= line + LINE) return 0;
  u64 from = start > line ? ~0ull << (start - line) : ~0ull;
  return end < line + LINE ? from & ~(~0ull << (end - line)) : from;
}

// The bytes of the line that are covered by stepping the first `rank` axes from `start`.
COLD u64 elements_in_line(const Footprint* footprint, u32 rank, u64 start, u64 line) {
  if (!rank) return bytes_in_line(line, start, start + footprint->run);
  const Axis& axis = footprint->axes[rank - 1];
  u64 step = start + axis.reach > line ? 0 : (line - start - axis.reach) / axis.stride + 1;
  u64 found = 0, run = bytes_in_line(0, 0, footprint->run);
  LOOP for (start += step * axis.stride; step < axis.extent && start < line + LINE && ~found;
            ++step, start += axis.stride) {
    found |= rank == 1 && start >= line ? run << (start - line)
                                        : elements_in_line(footprint, rank - 1, start, line);
  }
  return found;
}

// Sorts the axes, and merges each into the one before where together they step evenly.
COLD void simplify(Footprint* footprint) {
  Axis* axes = footprint->axes;
  LOOP for (u32 i = 1; i < footprint->rank; ++i) {
    LOOP for (u32 j = i; j && axes[j].stride < axes[j - 1].stride; --j) {
      Axis wider = axes[j - 1];
      axes[j - 1] = axes[j];
      axes[j] = wider;
    }
  }
  u32 kept = 0;
  u64 reach = footprint->run;
  LOOP for (u32 i = 0; i < footprint->rank; ++i) {
    Axis axis = {axes[i].stride, axes[i].extent, reach};
    u64 length = axis.stride * (axis.extent - 1);
    Axis* inner = kept ? &axes[kept - 1] : nullptr;
    if (!inner && axis.stride <= footprint->run) {
      footprint->run += length;
    } else if (inner && axis.stride % inner->stride == 0 &&
               axis.stride / inner->stride <= inner->extent) {
      inner->extent += length / inner->stride;
    } else {
      axes[kept++] = axis;
    }
    reach += length;
  }
  footprint->rank = kept;
  footprint->end = footprint->start + reach;
}

COLD void attach(Region* region, Footprint* footprint) {
  footprint->older = region->footprints;
  footprint->number = region->footprints ? region->footprints->number + 1 : 1;
  region->footprints = footprint;
  region->writable |= footprint->writable;
  if (region->writable) {
    region->safe_start = region->safe_end = 0;
  } else if (!footprint->rank && footprint->initialised) {
    region->safe_start = footprint->start;
    region->safe_end = footprint->end;
  }
}

// The region of this number, which is empty if nothing is mapped there.
HOT Region* numbered_region(Machine* machine, u64 address) {
  u64 index = (address >> REGION_BITS) - FIRST_VARIABLE_REGION;
  return index < END_REGION - FIRST_VARIABLE_REGION ? &machine->regions[index] : nullptr;
}

HOT Region* find_region(Machine* machine, u64 address) {
  if (Region* region = numbered_region(machine, address)) {
    return address - region->base < region->size ? region : nullptr;
  }
  LOOP for (u64 i = machine->host_region_count; i--;) {
    Region* region = &machine->host_regions[i];
    if (address - region->base < region->size) return region;
  }
  return nullptr;
}

COLD void turn_to_page(Machine* machine, Region* region, u64 key) {
  auto* page = static_cast<Page*>(find(region->pages, key));
  if (!page) {
    if ((page = machine->spare_pages)) {
      machine->spare_pages = page->next_spare;
    } else {
      page = static_cast<Page*>(allocate_aligned(machine, &machine->case_arena, sizeof(Page)));
    }
    if (machine->launch.only_block >= 0) machine->fuel -= WORK_PER_SCATTERED_PAGE;
    page->prepared = 0;
    insert(machine, &machine->case_arena, &region->pages, key, page);
  }
  region->recent_key = key;
  region->recent_page = page;
}

// Applies the footprints declared since the line was last used.
HOT void apply_footprints(const Region* region, Line* line, u64 address) {
  address &= -LINE;
  LOOP for (Footprint* footprint = region->footprints;
            footprint && footprint->number > line->footprints; footprint = footprint->older) {
    u64 spanned = bytes_in_line(address, footprint->start, footprint->end);
    if (!spanned) continue;
    u64 elements = footprint->rank
                       ? elements_in_line(footprint, footprint->rank, footprint->start, address)
                       : spanned;
    line->spanned |= spanned;
    line->element |= elements;
    if (footprint->writable) line->writable |= elements;
    if (footprint->initialised) line->initialised |= elements;
  }
  line->footprints = region->footprints ? region->footprints->number : 0;
}

// Brings a line up to date, and forgets earlier launches' accesses.
COLD void prepare(Machine* machine, Region* region, Line* line, u64 address) {
  u64 bit = 1ull << (address % PAGE / LINE);
  if (!(region->recent_page->prepared & bit)) *line = {};
  region->recent_page->prepared |= bit;
  apply_footprints(region, line, address);
  line->writes = line->reads = line->updates = nullptr;
  line->cached = 0;
  line->launch = machine->launch.number;
}

HOT Line* line_in(Page* page, u64 address) { return &page->lines[address % PAGE / LINE]; }

HOT bool is_prepared(const Machine* machine, Page* page, u64 address) {
  return page->prepared >> (address % PAGE / LINE) & 1 &&
         line_in(page, address)->launch == u32(machine->launch.number);
}

HOT Line* find_line(Machine* machine, Region* region, u64 address) {
  if (region->recent_key != address / PAGE) turn_to_page(machine, region, address / PAGE);
  Line* line = line_in(region->recent_page, address);
  if (!is_prepared(machine, region->recent_page, address)) prepare(machine, region, line, address);
  return line;
}

// Python maps a variable, or a buffer of the caller's heap, when a case first touches it.
COLD Region* ask_for_region(Thread* thread, u64 address) {
  fail(thread, UNMAPPED, 0, address);
  return find_region(thread->machine(), address);
}

HOT Region* locate_global(Thread* thread, u64 address) {
  Region* region = find_region(thread->machine(), address);
  return region ? region : ask_for_region(thread, address);
}
