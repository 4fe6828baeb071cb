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
COLD u64 elements_in_line(const View* view, u32 rank, u64 start, u64 line) {
  if (!rank) return bytes_in_line(line, start, start + view->run);
  const Axis& axis = view->axes[rank - 1];
  u64 step = start + axis.reach > line ? 0 : (line - start - axis.reach) / axis.stride + 1;
  u64 found = 0;
  LOOP for (start += step * axis.stride; step < axis.extent && start < line + LINE && ~found;
            ++step, start += axis.stride) {
    found |= rank == 1 ? bytes_in_line(line, start, start + view->run)
                       : elements_in_line(view, rank - 1, start, line);
  }
  return found;
}

// Sorts the axes, and merges each into the one before where together they step evenly.
COLD void simplify(View* view) {
  Axis* axes = view->axes;
  LOOP for (u32 i = 1; i < view->rank; ++i) {
    LOOP for (u32 j = i; j && axes[j].stride < axes[j - 1].stride; --j) {
      Axis wider = axes[j - 1];
      axes[j - 1] = axes[j];
      axes[j] = wider;
    }
  }
  u32 kept = 0;
  u64 reach = view->run;
  LOOP for (u32 i = 0; i < view->rank; ++i) {
    Axis axis = {axes[i].stride, axes[i].extent, reach};
    u64 length = axis.stride * (axis.extent - 1);
    Axis* inner = kept ? &axes[kept - 1] : nullptr;
    if (!inner && axis.stride <= view->run) {
      view->run += length;
    } else if (inner && axis.stride % inner->stride == 0 &&
               axis.stride / inner->stride <= inner->extent) {
      inner->extent += length / inner->stride;
    } else {
      axes[kept++] = axis;
    }
    reach += length;
  }
  view->rank = kept;
  view->end = view->start + reach;
}

COLD void attach(Region* region, View* view) {
  view->older = region->views;
  view->number = region->views ? region->views->number + 1 : 1;
  region->views = view;
  region->writable |= view->writable;
  if (region->writable) {
    region->safe_start = region->safe_end = 0;
  } else if (!view->rank && view->initialised) {
    region->safe_start = view->start;
    region->safe_end = view->end;
  }
}

HOT Region* find_region(Machine* machine, u64 address) {
  u64 number = address >> REGION_BITS;
  Region* region = nullptr;
  if (number - FIRST_BUFFER_REGION < machine->buffer_count) {
    region = &machine->buffers[number - FIRST_BUFFER_REGION];
  } else if (machine->variables && number - FIRST_VARIABLE_REGION < machine->variables->count) {
    region = &machine->variables->regions[number - FIRST_VARIABLE_REGION];
  }
  return region && address - region->base < region->size ? region : nullptr;
}

COLD void turn_to_page(Machine* machine, Region* region, u64 key) {
  auto* page = static_cast<Page*>(find(region->pages, key));
  if (!page) {
    u64 memory = u64(allocate(machine, &machine->case_arena, sizeof(Page) + LINE));
    page = reinterpret_cast<Page*>((memory + LINE - 1) & -LINE);
    page->prepared = 0;
    insert(machine, &machine->case_arena, &region->pages, key, page);
  }
  region->recent_key = key;
  region->recent_page = page;
}

// Applies the views declared since the line was last used, and forgets earlier launches' accesses.
COLD void prepare(Machine* machine, Region* region, Line* line, u64 address) {
  u64 bit = 1ull << (address % PAGE / LINE);
  if (!(region->recent_page->prepared & bit)) *line = {};
  region->recent_page->prepared |= bit;
  address &= -LINE;
  LOOP for (View* view = region->views; view && view->number > line->views; view = view->older) {
    u64 spanned = bytes_in_line(address, view->start, view->end);
    if (!spanned) continue;
    u64 elements = view->rank ? elements_in_line(view, view->rank, view->start, address) : spanned;
    line->spanned |= spanned;
    line->element |= elements;
    if (view->writable) line->writable |= elements;
    if (view->initialised) line->initialised |= elements;
  }
  line->views = region->views ? region->views->number : 0;
  line->writes = line->reads = line->updates = nullptr;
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

// A program's __device__ variables last from its first launch in a case to the end of the case.
COLD Instance* find_instance(Machine* machine, const Kernel* kernel) {
  if (!kernel->global_count) return nullptr;
  LOOP for (Instance* known = machine->instances; known; known = known->older) {
    if (known->serial == kernel->serial) return known;
  }
  Arena* arena = &machine->case_arena;
  u64 size = sizeof(Instance) + kernel->global_count * sizeof(Region);
  auto* instance = reinterpret_cast<Instance*>(make<u8>(machine, arena, size));
  instance->older = machine->instances;
  machine->instances = instance;
  LOOP for (u64 i = 0; i < kernel->global_count; ++i) {
    const Variable& variable = kernel->globals[i];
    Region* region = &instance->regions[instance->count++];
    region->base = (FIRST_VARIABLE_REGION + i) << REGION_BITS | REGION_MIDDLE;
    region->size = variable.size;
    region->host = static_cast<u8*>(host_calloc(variable.size + 1, 1));
    if (!region->host) stop(machine, OUT_OF_MEMORY);
    host_memcpy(region->host, kernel->image + variable.offset, variable.filled);
    View* view = make<View>(machine, arena);
    view->start = region->base;
    view->end = region->base + variable.size;
    view->writable = view->initialised = true;
    attach(region, view);
  }
  instance->serial = kernel->serial;
  return instance;
}
