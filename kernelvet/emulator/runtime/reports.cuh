// Telling Python of faults and hazards.
#pragma once

#include "state.cuh"

// Hands control to Python, and returns only if Python resumes the launch.
COLD void stop(Machine* machine, Event event) {
  machine->fault.event = event;
  host_kv_switch_stack(&machine->paused_stack, machine->host_stack);
}

HOT void* boot_stack_top(Machine* machine) {
  return reinterpret_cast<void*>(u64(machine->boot_stack + sizeof(machine->boot_stack)) & -LINE);
}

// Runs a function that ends by calling `stop`.
HOT void start_on_boot_stack(Machine* machine, void (*function)(void*)) {
  host_kv_start_stack(&machine->host_stack, boot_stack_top(machine), machine, function);
}

HOT u32 slot_of(u64 address) { return (address & ((1ull << REGION_BITS) - 1)) >> SLOT_BITS; }

HOT Report describe(const Thread* thread, Event event, u64 site, u64 address, u64 size) {
  const Launch& launch = thread->controls->launch;
  Report report = {
      event,   launch.number, launch.kernel->serial, site, thread->block->number, thread->index,
      address, size};
  report.actor = thread->machine()->actor;
  if (address >> REGION_BITS == LOCAL_REGION && slot_of(address) < thread->frame_count) {
    report.local_array = thread->frames[slot_of(address)].label;
  }
  return report;
}

// Names the block, the thread and what it had started.
COLD void name_maker(const Machine* machine, const Access& access, u64* block, u64* thread,
                     u64* actor) {
  bool is_own = access.block != ASYNCHRONOUS;
  *block = is_own ? access.block : machine->completions[access.time].block;
  *thread = access.thread;
  *actor = is_own ? THREAD : machine->completions[access.time].actor;
}

HOT void name_first(const Machine* machine, Report& report, const Access& first) {
  report.site = first.site;
  name_maker(machine, first, &report.block, &report.thread, &report.actor);
}

HOT void name_other(const Machine* machine, Report& report, const Access& other) {
  report.other_site = other.site;
  name_maker(machine, other, &report.other_block, &report.other_thread, &report.other_actor);
}

COLD void fail(Thread* thread, Event event, u64 site, u64 address = 0, u64 size = 0, u64 detail = 0,
               const Access* other = nullptr) {
  Machine* machine = thread->machine();
  machine->fault = describe(thread, event, site, address, size);
  machine->fault.detail = detail;
  if (other) name_other(machine, machine->fault, *other);
  machine->paused_thread = thread;
  stop(machine, event);
}

// Writes the report of a fault that is not the running thread's.
COLD void blame(Machine* machine, Event event, const Access& first, u64 address, u64 size,
                u64 detail, const Access& other) {
  machine->fault = {
      event, machine->launch.number, machine->launch.kernel->serial, 0, 0, 0, address, size,
      detail};
  name_first(machine, machine->fault, first);
  name_other(machine, machine->fault, other);
}

COLD Report* find_hazard(Machine* machine, Event event, u64 site) {
  LOOP for (u64 i = machine->hazard_count; i--;) {
    Report* hazard = &machine->hazards[i];
    if (hazard->site == site && hazard->event == event &&
        hazard->kernel == machine->launch.kernel->serial) {
      return hazard;
    }
  }
  return nullptr;
}

// The report to fill in, or null if this site has one already.
COLD Report* note_hazard(Thread* thread, Event event, u64 site, u64 address, u64 size) {
  Machine* machine = thread->machine();
  if (find_hazard(machine, event, site)) return nullptr;
  if (machine->hazard_count == MAX_HAZARDS) stop(machine, TOO_MANY_HAZARDS);
  Report* hazard = &machine->hazards[machine->hazard_count++];
  *hazard = describe(thread, event, site, address, size);
  return hazard;
}

// Makes the newest hazard a fault. If Python tolerates that, this returns, and it stays a hazard.
COLD void escalate(Machine* machine) {
  machine->fault = machine->hazards[--machine->hazard_count];
  stop(machine, Event(machine->fault.event));
  ++machine->hazard_count;
}

HOT bool poisons(const Machine* machine, u64 site) {
  const Launch& launch = machine->launch;
  return launch.poison >= 0 && (launch.poison_site < 0 || launch.poison_site == site);
}
