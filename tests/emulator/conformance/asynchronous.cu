// Probes of mbarriers, bulk and tensor copies and clusters. No wait is endless, in case a GPU
// counts otherwise than the emulator.
#include "../kernels/common.cuh"
#include "../kernels/hopper.cuh"

#define RESULT(text, ...)                                       \
  [&] {                                                         \
    u32 result;                                                 \
    asm volatile(text : "=r"(result) : __VA_ARGS__ : "memory"); \
    return result;                                              \
  }()
#define TRUTH(text, ...) RESULT("{ .reg .pred p; " text " selp.b32 %0, 1, 0, p; }", __VA_ARGS__)
#define is_over(barrier, parity) \
  TRUTH("mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2;", SHARED(barrier), "r"(parity))

constexpr int WORDS = 2048;
extern __shared__ __align__(1024) u32 words[];

__device__ u32 waited(u64* barrier, u32 parity) {
  for (int tries = 0; tries < 100000; ++tries) {
    if (is_over(barrier, parity)) return 1;
  }
  return 0;
}

// Fills shared memory, and returns an mbarrier that expects one arrival.
__device__ u64* prepare(const u32* from) {
  auto* barrier = reinterpret_cast<u64*>(words + WORDS);
  for (int i = threadIdx.x; i < WORDS; i += blockDim.x) words[i] = from[i];
  if (threadIdx.x == 0) init(barrier, 1);
  fence_proxy();
  cluster_sync();
  return barrier;
}

// Each block leaves its shared memory, and whether its phase ended.
__device__ void report(u64* barrier, u32* out) {
  out += blockIdx.x * (WORDS + 1);
  out[WORDS] = waited(barrier, 0);
  for (int i = threadIdx.x; i < WORDS; i += blockDim.x) out[i] = words[i];
  cluster_sync();
}

struct Box {
  int rank, bytes, offset, reduction, corner[5];
};

#define CORNER_1 "{%3}"
#define CORNER_2 "{%3, %4}"
#define CORNER_3 "{%3, %4, %5}"
#define CORNER_4 "{%3, %4, %5, %6}"
#define CORNER_5 "{%3, %4, %5, %6, %7}"
#define BOX_PTX(n, text)                                                                   \
  if (box.rank == n)                                                                       \
  PTX(text, SHARED(words + box.offset / 4), "l"(map), SHARED(barrier), "r"(box.corner[0]), \
      "r"(box.corner[1]), "r"(box.corner[2]), "r"(box.corner[3]), "r"(box.corner[4]))
#define EACH_RANK(form) \
  form(1);              \
  form(2);              \
  form(3);              \
  form(4);              \
  form(5)
#define PREFETCH(n) \
  BOX_PTX(n, "cp.async.bulk.prefetch.tensor." #n "d.L2.global [%1, " CORNER_##n "];")
#define LOAD(n)                                                                  \
  BOX_PTX(n, "cp.async.bulk.tensor." #n "d.shared::cluster.global.tile." COUNTED \
             " [%0], [%1, " CORNER_##n "], [%2];")
#define STORE(n) \
  BOX_PTX(       \
      n, "cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group [%1, " CORNER_##n "], [%0];")
#define REDUCE(number, name)                                           \
  if (box.reduction == number)                                         \
  BOX_PTX(2, "cp.reduce.async.bulk.tensor.2d.global.shared::cta." name \
             ".bulk_group [%1, " CORNER_2 "], [%0];")

__device__ void load_and_report(const TensorMap* map, const Box& box, u64* barrier, u32* out) {
  if (threadIdx.x == 0) {
    PTX("prefetch.tensormap [%0];", "l"(map));
    EACH_RANK(PREFETCH);
    arrive_expecting(barrier, box.bytes);
    EACH_RANK(LOAD);
  }
  report(barrier, out);
}

KERNEL loads_box(MAP map, Box box, const u32* before, u32* out) {
  load_and_report(&map, box, prepare(before), out);
}

KERNEL stores_box(MAP given, Box box, const u32* before) {
  const TensorMap* map = &given;
  u64* barrier = prepare(before);
  if (threadIdx.x) return;
  if (!box.reduction) {
    EACH_RANK(STORE);
  }
  REDUCE(1, "add");
  REDUCE(2, "min");
  REDUCE(3, "max");
  REDUCE(4, "inc");
  REDUCE(5, "dec");
  REDUCE(6, "and");
  REDUCE(7, "or");
  REDUCE(8, "xor");
  commit_stores();
  await_stores(0);
}

// Block 0 makes a map from nothing, and block 1 changes the host's.
KERNEL makes_map(MAP given, Box box, const u32* before, u32* out, TensorMap* maps) {
  auto* draft = reinterpret_cast<TensorMap*>(words + WORDS + 32);
  if (threadIdx.x == 0 && blockIdx.x == 0) describe<7, 2, 1>(draft, before, 20, 9, 16, 8);
  if (threadIdx.x == 0 && blockIdx.x == 1) {
    *draft = given;
    set_field(draft, "global_address.shared::cta.b1024.b64 [%0], %1;", "l"(before + 100));
    set_field(draft, "global_dim.shared::cta.b1024.b32 [%0], 1, %1;", "r"(7));
    set_field(draft, "global_stride.shared::cta.b1024.b64 [%0], 0, %1;", "l"(208ull));
  }
  u64* barrier = prepare(before);
  if (threadIdx.x < 32) publish_map(maps + blockIdx.x, draft);
  if (threadIdx.x == 0) acquire_map(maps + blockIdx.x);
  load_and_report(maps + blockIdx.x, box, barrier, out);
}

// Blocks 1 and 3 receive a box, and blocks 0, 1 and 2 a run of bytes.
KERNEL multicasts(MAP map, const u32* before, u32* out) {
  u64* barrier = prepare(before);
  u32 rank = cluster_rank();
  if (threadIdx.x == 0) {
    arrive_expecting(barrier, rank % 2 * 512 + (rank < 3) * 48);
    PTX("cp.async.bulk.prefetch.L2.global [%0], 48;", "l"(before));
    if (rank == 1) multicast_bulk(words + 4, before + 900, 48, barrier, 0b0111);
    if (rank == 0) {
      PTX("cp.async.bulk.tensor.2d.shared::cluster.global." COUNTED
          ".multicast::cluster [%0], [%1, {8, 3}], [%2], %3;",
          SHARED(words + 256), "l"(&map), SHARED(barrier), "h"((unsigned short)0b1010));
    }
  }
  report(barrier, out);
}

// Each block edits a map in global memory, and loads for itself with a cache policy. The other
// tells its mbarrier what to expect.
KERNEL loads_with_hints(MAP given, const u32* before, u32* out, TensorMap* maps) {
  u64 *barrier = prepare(before), policy;
  if (threadIdx.x == 0) {
    TensorMap* map = maps + blockIdx.x;
    *map = given;
    PTX("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;", "l"(map), "l"(before));
    PTX("fence.proxy.tensormap::generic.release.gpu;");
    acquire_map(map);
    PTX("fence.proxy.async; fence.proxy.async.global; fence.proxy.async.shared::cluster;");
    PTX("fence.proxy.alias; fence.release.sync_restrict::shared::cta.cluster;");
    PTX("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;");
    u32 peers = mapped(barrier, cluster_rank() ^ 1);
    PTX("mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [%0], 520;", "r"(peers));
    PTX("mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%0], 8;", "r"(peers));
    PTX("mbarrier.arrive.expect_tx.relaxed.cluster.shared::cluster.b64 _, [%0], 32;", "r"(peers));
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    PTX("cp.async.bulk.shared::cta.global." COUNTED ".L2::cache_hint [%0], [%1], 32, [%2], %3;",
        SHARED(words), "l"(before + 64), SHARED(barrier), "l"(policy));
    PTX("cp.async.bulk.tensor.2d.shared::cta.global." COUNTED
        ".L2::cache_hint [%0], [%1, {4, 1}], [%2], %3;",
        SHARED(words + 64), "l"(map), SHARED(barrier), "l"(policy));
  }
  report(barrier, out);
}

#define SHARED_REDUCTIONS(form)                                                                   \
  form("add.u32") form("add.s32") form("min.u32") form("min.s32") form("max.u32") form("max.s32") \
      form("inc.u32") form("dec.u32") form("and.b32") form("or.b32") form("xor.b32")

// Each form has 256 bytes of its own.
KERNEL stores_in_bulk(const u32* before, u32* out) {
  prepare(before);
  if (threadIdx.x) return;
  int at = 0;
  store_bulk(out, words + 4, 240);
#define FORM(name)                                                                    \
  at += 64;                                                                           \
  PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group." name " [%0], [%1], 256;", \
      "l"(out + at), SHARED(words + at));
  SHARED_REDUCTIONS(FORM)
  FORM("add.u64");
  FORM("min.u64");
  FORM("min.s64");
  FORM("max.u64");
  FORM("max.s64");
  FORM("and.b64");
  FORM("or.b64");
  FORM("xor.b64");
  FORM("add.f32");
  FORM("add.f64");
  FORM("add.noftz.f16");
  FORM("min.f16");
  FORM("max.f16");
  FORM("add.noftz.bf16");
  FORM("min.bf16");
  FORM("max.bf16");
#undef FORM
  commit_stores();
  await_store_reads(0);
}

// Block 0 writes to block 1's shared memory in every asynchronous way.
KERNEL sends(const u32* before, u32* out) {
  u64* barrier = prepare(before + 3 * blockIdx.x);
  if (threadIdx.x == 0) arrive_expecting(barrier, blockIdx.x * (32 + 12 * 64 + 12 * 4 + 4 + 44));
  if (threadIdx.x == 0 && blockIdx.x == 0) {
    u32 to = mapped(words, 1), counter = mapped(barrier, 1), at = 0;
    send_bulk(words + 1000, words + 8, 32, barrier, 1);
#define FORM(name)                                                         \
  PTX("cp.reduce.async.bulk.shared::cluster.shared::cta." COUNTED "." name \
      " [%0], [%1], 64, [%2];",                                            \
      "r"(to + 4 * at), SHARED(words + at), "r"(counter));                 \
  at += 16;
    SHARED_REDUCTIONS(FORM)
    FORM("add.u64");
#undef FORM
#define RED "red.async.relaxed.cluster.shared::cluster." COUNTED
#define FORM(name)                                                                      \
  PTX(RED "." name " [%0], %1, [%2];", "r"(to + 4 * at), "r"(words[at]), "r"(counter)); \
  at += 1;
    SHARED_REDUCTIONS(FORM)
#undef FORM
    u32 a = words[500], b = words[501];
    u64 wide = u64(a) << 32 | b;
    PTX(RED ".add.u64 [%0], %1, [%2];", "r"(to + 2000), "l"(wide), "r"(counter));
#define ST "st.async.weak.shared::cluster." COUNTED
    PTX(ST ".b32 [%0], %1, [%2];", "r"(to + 2012), "r"(a), "r"(counter));
    PTX(ST ".b64 [%0], %1, [%2];", "r"(to + 2016), "l"(wide), "r"(counter));
    PTX(ST ".v4.b32 [%0], {%1, %2, %2, %1}, [%3];", "r"(to + 2032), "r"(a), "r"(b), "r"(counter));
    PTX(ST ".v2.b64 [%0], {%1, %2}, [%3];", "r"(to + 2048), "l"(wide), "l"(~wide), "r"(counter));
  }
  report(barrier, out);
}

// One thread takes an mbarrier through its phases, and notes after each step which parity is over.
KERNEL counts(const u32* before, u32* out) {
  __shared__ u64 barrier;
  u64 state;
  auto note = [&] { *out++ = is_over(&barrier, 0) + 2 * is_over(&barrier, 1); };
  auto note_state = [&] {
    *out++ = TRUTH("mbarrier.test_wait.shared.b64 p, [%1], %2;", SHARED(&barrier), "l"(state));
    *out++ = TRUTH("mbarrier.try_wait.shared.b64 p, [%1], %2, 10;", SHARED(&barrier), "l"(state));
  };
  auto note_pending = [&] { *out++ = RESULT("mbarrier.pending_count.b64 %0, %1;", "l"(state)); };
#define ARRIVE(form, more)                                           \
  asm volatile("mbarrier." form ".shared::cta.b64 %0, [%1]" more ";" \
               : "=l"(state)                                         \
               : SHARED(&barrier)                                    \
               : "memory");                                          \
  note();                                                            \
  note_state()
#define COUNT(form, bytes)                                                                  \
  PTX("mbarrier." form ".relaxed.cta.shared::cta.b64 [%0], " #bytes ";", SHARED(&barrier)); \
  note()
  init(&barrier, 5);
  note();
  ARRIVE("arrive.noComplete", ", 2");
  note_pending();
  ARRIVE("arrive", "");
  ARRIVE("arrive", ", 2");
  ARRIVE("arrive_drop.noComplete", ", 2");
  note_pending();
  ARRIVE("arrive_drop", "");
  ARRIVE("arrive.expect_tx", ", 100");
  COUNT("expect_tx", 20);
  ARRIVE("arrive.relaxed.cta", "");
  COUNT("complete_tx", 119);
  COUNT("complete_tx", 1);
  note_state();
  COUNT("complete_tx", 8);
  ARRIVE("arrive_drop.expect_tx", ", 8");
  ARRIVE("arrive.release.cluster", "");
  ARRIVE("arrive", "");
  PTX("mbarrier.inval.shared::cta.b64 [%0];", SHARED(&barrier));
  init(&barrier, 2);
  note();
  PTX("cp.async.ca.shared.global [%0], [%1], 4;", SHARED(words), "l"(before));
  PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", SHARED(&barrier));
  ARRIVE("arrive", "");
  PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", SHARED(&barrier));
  *out++ = waited(&barrier, 0);
  *out++ = words[0];
}

#define SPECIAL(name) *out++ = RESULT("mov.u32 %0, %%" name ";", "n"(0))
#define AXES(name) SPECIAL(name ".x"), SPECIAL(name ".y"), SPECIAL(name ".z")

// 32 results for each block, of one warp.
KERNEL meets_in_cluster(u32* out) {
  __shared__ u32 cells[3];
  __shared__ u64 barrier;
  out += 32 * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
  u32 rank = cluster_rank(), size = RESULT("mov.u32 %0, %%cluster_nctarank;", "n"(0));
  u32 next = (rank + 1) % size, *peers = in_block(cells, next);
  if (threadIdx.x == 0) {
    cells[0] = blockIdx.x + 10 * blockIdx.y + 100 * blockIdx.z;
    cells[2] = 0;
    init(&barrier, size);
  }
  PTX("fence.mbarrier_init.release.cluster; fence.acq_rel.cluster;");
  PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.acquire.aligned;");
  PTX("red.relaxed.cluster.shared::cluster.add.u32 [%0], %1;", "r"(mapped(cells + 2, 0)),
      "r"(rank));
  if (threadIdx.x == 0) {
    AXES("clusterid"), AXES("nclusterid"), AXES("cluster_ctaid"), AXES("cluster_nctaid");
    *out++ = rank;
    *out++ = size;
    *out++ = TRUTH("mov.pred p, %%is_explicit_cluster;", "n"(0));
    *out++ = RESULT("getctarank.shared::cluster.u32 %0, %1;", "r"(mapped(cells, next)));
    *out++ = RESULT("getctarank.u64 %0, %1;", "l"(peers));
    *out++ = TRUTH("isspacep.shared::cta p, %1;", "l"(peers));
    *out++ = TRUTH("isspacep.shared::cta p, %1;", "l"(in_block(peers, rank)));
    *out++ = TRUTH("isspacep.shared::cluster p, %1;", "l"(peers));
    *out++ = peers[0];
    *out++ = RESULT("ld.shared::cluster.u32 %0, [%1];", "r"(mapped(cells, 0)));
    PTX("st.shared::cluster.u32 [%0], %1;", "r"(mapped(cells + 1, next)), "r"(rank + 7));
    for (u32 other = 0; other < size; ++other) arrive_at(&barrier, other);
    *out++ = waited(&barrier, 0);
  }
  cluster_sync();
  if (threadIdx.x == 0) out[0] = cells[1], out[1] = cells[2];
}

// It starts with all the registers that it then takes back.
extern "C" __global__ void __maxnreg__(64) elects(u32* out) {
  PTX("griddepcontrol.wait; griddepcontrol.launch_dependents;");
  PTX("setmaxnreg.dec.sync.aligned.u32 40;");
  __syncthreads();
  PTX("setmaxnreg.inc.sync.aligned.u32 64;");
  u32 mask = threadIdx.x < 32 ? ALL : 0x8421f0f0u << threadIdx.x / 32;
  if (!(mask >> threadIdx.x % 32 & 1)) return;
  out[threadIdx.x] =
      RESULT("{ .reg .pred p; elect.sync %0|p, %1; @p add.u32 %0, %0, 100; }", "r"(mask));
}
