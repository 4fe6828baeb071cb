// wgmma. The last of a warpgroup's threads to reach one works out the whole product at once. It
// then counts as in flight, for its registers and its shared memory, until a wait covers it.
#pragma once

#include "barriers.cuh"
#include "warpgroup_products.cuh"

constexpr u32 WARPGROUP_WARPS = WARPGROUP / WARP;
constexpr u32 REMEMBERED_PRODUCTS = 128;
constexpr i64 WORK_PER_FACTOR_ELEMENT = 8;  // of B

// A wgmma that has been started.
struct Product {
  u32 identity, group, site;
  const Facts* arrivals;  // of its warps
  u64 factor_digest;      // of the registers of A
};

// One thread's view of its warpgroup's products. The suspects are those of ptx/accumulators.py.
struct Member {
  u32 committed, finished;  // counts of groups
  bool ever_fenced, waited_since_fence;
  u32 unfenced_for, unfenced_site;  // the product, if any, whose operand it has set since that wait
  u32 factor_site;                  // from 1, if the next product's A is to be watched
};

struct Warpgroup {
  u32 arrived, started;
  Thread* first;  // of those that have arrived
  Product products[REMEMBERED_PRODUCTS];
  Member members[WARPGROUP];
  ProductOperands operands[WARPGROUP];
};

HOT Warpgroup* warpgroup_of(Thread* thread) {
  Block* block = thread->block;
  if (!block->warpgroups) {
    u32 count = (thread->machine()->block_threads + WARPGROUP - 1) / WARPGROUP;
    block->warpgroups = make<Warpgroup>(thread->machine(), &block->arena, count);
  }
  return &block->warpgroups[thread->index / WARPGROUP];
}

HOT Member& member_of(Thread* thread) {
  return warpgroup_of(thread)->members[thread->index % WARPGROUP];
}

// The latest product that meets the condition, if it is remembered.
template <class Condition>
HOT const Product* find_product(const Warpgroup* group, Condition condition) {
  LOOP for (u32 age = 1; age <= min(group->started, REMEMBERED_PRODUCTS); ++age) {
    const Product* product = &group->products[(group->started - age) % REMEMBERED_PRODUCTS];
    if (condition(*product)) return product;
  }
  return nullptr;
}

COLD void fail_between(Thread* thread, Event event, u32 site, u32 other_site) {
  Access other = access_at(thread, other_site);
  fail(thread, event, site, 0, 0, 0, &other);
}

EXPORT void kv_fence_products(Thread* thread) {
  Member& member = member_of(thread);
  member.ever_fenced = true;
  member.waited_since_fence = member.unfenced_for = 0;
}

EXPORT void kv_commit_products(Thread* thread) { ++member_of(thread).committed; }

// A product is the whole warpgroup's, so its end also shows that all four warps had started it.
EXPORT void kv_await_products(Thread* thread, u64 groups_left) {
  Member& member = member_of(thread);
  member.waited_since_fence = true;
  if (member.committed <= member.finished + groups_left) return;
  u32 finished = member.finished = member.committed - groups_left;
  finish_async(thread, FIRST_WGMMA_SUBJECT + thread->index / WARPGROUP, finished);
  auto is_finished = [&](const Product& product) { return product.group < finished; };
  if (const Product* latest = find_product(warpgroup_of(thread), is_finished)) {
    hear(thread, latest->arrivals);
  }
}

// A compiler may give the next A the registers of the last, though the source keeps them apart.
EXPORT void kv_touch_product(Thread* thread, u64 event, u64 identity, u64 commits_since, u64 site) {
  if (event == FACTOR_IN_FLIGHT && !thread->controls->launch.strict) return;
  const Member& member = member_of(thread);
  const Product* product = find_product(warpgroup_of(thread), [&](const Product& product) {
    return product.identity == identity && product.group >= member.finished &&
           min(u64(member.committed - product.group), MAX_WGMMA_GROUPS) == commits_since;
  });
  if (product) fail_between(thread, Event(event), site, product->site);
}

EXPORT void kv_set_product_operand(Thread* thread, u64 identity, u64 site) {
  Member& member = member_of(thread);
  if (!member.waited_since_fence) return;
  member.unfenced_for = identity;
  member.unfenced_site = site;
}

EXPORT void kv_fill_product_factor(Thread* thread, u64 site) {
  member_of(thread).factor_site = site + 1;
}

// One instruction always takes A from the same registers, so new values there overwrote the old.
COLD u64 check_factor(Thread* thread, const Warpgroup* group, ProductForm form, u32 identity) {
  u64 digest = 0;
  LOOP for (const ProductOperands& lane : group->operands) {
    for (u32 i = 0; i < 4; ++i) digest = (digest ^ factor_registers(lane, form)[i]) * GOLDEN;
  }
  const Member& member = member_of(thread);
  auto is_the_same = [&](const Product& product) { return product.identity == identity; };
  const Product* earlier = find_product(group, is_the_same);
  if (earlier && earlier->group >= member.finished && earlier->factor_digest != digest) {
    fail_between(thread, FACTOR_IN_FLIGHT, member.factor_site - 1, earlier->site);
  }
  return digest;
}

// A GPU starts a product once all four warps have come to it, and CUTLASS counts on that in place
// of a barrier. PTX does not promise it, so under strict checks each warp must know that B is
// there.
COLD void run_product(Thread* thread, Warpgroup* group, u32 identity) {
  Machine* machine = thread->machine();
  Block* block = thread->block;
  auto* space = reinterpret_cast<ProductSpace*>(machine->product_space);
  ProductForm form = reinterpret_cast<const ProductForm&>(thread->operation);
  const Member& member = member_of(thread);
  u32 number = thread->index / WARPGROUP;
  Warp* warps = &block->warps[number * WARPGROUP_WARPS];
  u64 digest = member.factor_site ? check_factor(thread, group, form, identity) : 0;

  const Facts* arrivals = nullptr;
  Knowledge pool = {};
  EACH_STEP(i, WARPGROUP_WARPS, 1) {
    order_lanes(machine, block, &warps[i], warps[i].live);
    learn(machine, &pool, warps[i].lanes[0]->knowledge);
    arrivals =
        add_fact(thread, arrivals, FIRST_WARP_SUBJECT + number * WARPGROUP_WARPS + i, block->now);
  }
  learn(machine, &pool, {arrivals});

  bool strict = machine->launch.strict, transposed = form.flags & B_TRANSPOSED;
  EACH_STEP(i, WARPGROUP_WARPS, 1) {
    const ProductOperands* lanes = &group->operands[i * WARP];
    Thread* reader = warps[i].lanes[0];
    Knowledge own = reader->knowledge;
    if (!strict) reader->knowledge = pool;
    Async read =
        start_async(reader, WGMMA, thread->site, FIRST_WGMMA_SUBJECT + number, member.committed);
    if (!i || strict)
      read_lines(read, {lanes->b_descriptor}, transposed, 0, form.columns(), space->packed);
    if (!i) widen_packed(space, space->b, form.columns(), form.depth, form.b_type, !transposed);
    multiply_rows(space, read, lanes, form, i * WARP_ROWS);
    reader->knowledge = own;
    wake(block, &warps[i], warps[i].live);
  }
  machine->fuel -= form.columns() * form.depth * WORK_PER_FACTOR_ELEMENT;
  Product& product = group->products[group->started++ % REMEMBERED_PRODUCTS];
  product = {identity, member.committed, thread->site, arrivals, digest};
}

// Returns the thread to hand over to.
EXPORT Thread* kv_start_product(Thread* thread, u8* registers, u64 a_descriptor, u64 b_descriptor,
                                u64 accumulates, u64 form, u64 identity, u64 site) {
  Warpgroup* group = warpgroup_of(thread);
  u32 index = thread->index % WARPGROUP;
  Member& member = group->members[index];
  if (!member.ever_fenced) fail(thread, NEVER_FENCED, site);
  if (member.unfenced_for == identity) {
    fail_between(thread, UNFENCED_OPERAND, member.unfenced_site, site);
  }
  thread->operation = form;
  thread->site = site;
  group->operands[index] = {registers, a_descriptor, b_descriptor, bool(accumulates)};
  if (!group->arrived++) group->first = thread;
  const Thread* first = group->first;
  if (first->operation != form ||
      (group->operands[first->index % WARPGROUP].b_descriptor ^ b_descriptor) & Descriptor::USED) {
    fail_beside(thread, UNEVEN_WARPGROUP, first);
  }
  bool is_last = group->arrived == WARPGROUP;
  if (is_last) {
    group->arrived = 0;
    run_product(thread, group, identity);
  }
  member.factor_site = 0;
  return is_last ? choose_anew(thread->machine()) : successor(thread);
}

COLD void report_partial_warpgroup(Block* block) {
  LOOP for (u32 i = 0; block->warpgroups && i < WARP / WARPGROUP_WARPS; ++i) {
    const Warpgroup& group = block->warpgroups[i];
    if (block->live >> i * WARPGROUP_WARPS & 15 && group.arrived) {
      fail(group.first, PARTIAL_WARPGROUP, group.first->site, 0, 0, group.arrived);
    }
  }
}
