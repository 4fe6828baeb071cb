// Hopper's asynchronous instructions, one function each. Findings name the line that calls one.
#pragma once

using u32 = unsigned;
using u64 = unsigned long long;

struct alignas(64) TensorMap {
  u64 words[16];
};

#define MAP const __grid_constant__ TensorMap
#define SHARED(pointer) "r"(u32(__cvta_generic_to_shared(pointer)))
#define PTX(text, ...) asm volatile(text::__VA_ARGS__ : "memory")
#define COUNTED "mbarrier::complete_tx::bytes"

#define fence_proxy() PTX("fence.proxy.async.shared::cta;")
#define commit_stores() PTX("cp.async.bulk.commit_group;")
#define await_stores(left) PTX("cp.async.bulk.wait_group %0;", "n"(left))
#define await_store_reads(left) PTX("cp.async.bulk.wait_group.read %0;", "n"(left))
#define cluster_sync() PTX("barrier.cluster.arrive; barrier.cluster.wait;")

#define init(barrier, count) \
  PTX("mbarrier.init.shared::cta.b64 [%0], %1;", SHARED(barrier), "r"(u32(count)))
#define arrive(barrier) PTX("mbarrier.arrive.shared::cta.b64 _, [%0];", SHARED(barrier))
#define arrive_expecting(barrier, bytes) \
  PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", SHARED(barrier), "r"(u32(bytes)))
#define arrive_at(barrier, rank) \
  PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(mapped(barrier, rank)))
#define try_wait(barrier, parity)                                                            \
  [&] {                                                                                      \
    u32 done;                                                                                \
    asm volatile(                                                                            \
        "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], " \
        "%2; selp.b32 %0, 1, 0, p; }"                                                        \
        : "=r"(done)                                                                         \
        : SHARED(barrier), "r"(u32(parity))                                                  \
        : "memory");                                                                         \
    return done;                                                                             \
  }()
#define wait(barrier, parity) while (!try_wait(barrier, parity))

#define load_bulk(to, from, bytes, barrier)                                                 \
  PTX("cp.async.bulk.shared::cluster.global." COUNTED " [%0], [%1], %2, [%3];", SHARED(to), \
      "l"(from), "r"(u32(bytes)), SHARED(barrier))
#define multicast_bulk(to, from, bytes, barrier, mask) \
  PTX("cp.async.bulk.shared::cluster.global." COUNTED  \
      ".multicast::cluster [%0], [%1], %2, [%3], %4;", \
      SHARED(to), "l"(from), "r"(u32(bytes)), SHARED(barrier), "h"((unsigned short)(mask)))
#define send_bulk(to, from, bytes, barrier, rank)                                    \
  PTX("cp.async.bulk.shared::cluster.shared::cta." COUNTED " [%0], [%1], %2, [%3];", \
      "r"(mapped(to, rank)), SHARED(from), "r"(u32(bytes)), "r"(mapped(barrier, rank)))
#define store_bulk(to, from, bytes)                                                         \
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), SHARED(from), \
      "r"(u32(bytes)))
#define load_box(to, map, x, y, barrier)                                                        \
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global." COUNTED " [%0], [%1, {%2, %3}], [%4];", \
      SHARED(to), "l"(map), "r"(int(x)), "r"(int(y)), SHARED(barrier))
#define store_box(map, x, y, from)                                                             \
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(map), \
      "r"(int(x)), "r"(int(y)), SHARED(from))

#define set_field(map, field, value) PTX("tensormap.replace.tile." field, SHARED(map), value)
#define publish_map(to, from)                                                                   \
  PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned " \
      "[%0], [%1], 128;",                                                                       \
      "l"(to), SHARED(from))
#define acquire_map(map) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map))

__device__ inline u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ inline u32 mapped(const void* pointer, u32 rank) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : SHARED(pointer), "r"(rank));
  return address;
}

template <class T>
__device__ T* in_block(T* pointer, u32 rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(pointer) : "r"(rank));
  return pointer;
}

// A map of a dense matrix of 32-bit words, made from nothing, as Triton does.
template <int TYPE = 2, int SWIZZLE = 0, int FILL = 0>
__device__ void describe(TensorMap* map, const void* base, u32 width, u32 height, u32 box_width,
                         u32 box_height) {
  *map = {};
  set_field(map, "global_address.shared::cta.b1024.b64 [%0], %1;", "l"(base));
  set_field(map, "rank.shared::cta.b1024.b32 [%0], %1;", "n"(1));
  set_field(map, "box_dim.shared::cta.b1024.b32 [%0], 0, %1;", "r"(box_width));
  set_field(map, "box_dim.shared::cta.b1024.b32 [%0], 1, %1;", "r"(box_height));
  set_field(map, "global_dim.shared::cta.b1024.b32 [%0], 0, %1;", "r"(width));
  set_field(map, "global_dim.shared::cta.b1024.b32 [%0], 1, %1;", "r"(height));
  set_field(map, "global_stride.shared::cta.b1024.b64 [%0], 0, %1;", "l"(4ull * width));
  set_field(map, "element_stride.shared::cta.b1024.b32 [%0], 0, %1;", "r"(1));
  set_field(map, "element_stride.shared::cta.b1024.b32 [%0], 1, %1;", "r"(1));
  set_field(map, "elemtype.shared::cta.b1024.b32 [%0], %1;", "n"(TYPE));
  set_field(map, "interleave_layout.shared::cta.b1024.b32 [%0], %1;", "n"(0));
  set_field(map, "swizzle_mode.shared::cta.b1024.b32 [%0], %1;", "n"(SWIZZLE));
  set_field(map, "fill_mode.shared::cta.b1024.b32 [%0], %1;", "n"(FILL));
}
