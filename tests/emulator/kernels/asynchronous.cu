// Each kernel copies x to out, in four blocks of 64 threads. `fault` chooses what it does wrong.
#include "common.cuh"
#include "hopper.cuh"

#define PAIRED(name) \
  extern "C" __global__ void __cluster_dims__(2) name(const int* x, int* out, int* state, int fault)
#define ALONE(name) KERNEL name(const int* x, int* out, int* state, int fault)
#define TILE __shared__ __align__(128) int tile[64]

constexpr int BYTES = 64 * sizeof(int);

ALONE(loads) {
  TILE;
  __shared__ u64 full;
  bool leads = threadIdx.x == 0;
  if (leads && fault != 1) init(&full, fault == 2 ? 0 : fault == 3 ? 2 : 1);
  if (fault != 4) __syncthreads();
  if (leads) {
    arrive_expecting(&full, BYTES + (fault == 5 ? 16 : fault == 6 ? -16 : 0));
    if (fault == 7) arrive(&full);
    const int* from = x + blockIdx.x * 64 + (fault == 8 ? 1 : fault == 9 ? 4 : 0);
    load_bulk(tile + 4 * (fault == 10), from, BYTES - 4 * (fault == 11), &full);
  }
  if (fault == 12) {
    try_wait(&full, 0);
  } else {
    wait(&full, fault == 13);
  }
  out[global_index()] = tile[threadIdx.x];
  __syncthreads();
  if (leads) PTX("mbarrier.inval.shared::cta.b64 [%0];", SHARED(&full));
  if (leads && fault == 14) arrive(&full);
}

// The second warp consumes what the first loads, a half at a time.
ALONE(refills) {
  TILE;
  __shared__ u64 full, empty;
  if (threadIdx.x == 0) init(&full, 1);
  if (threadIdx.x == 0) init(&empty, 32);
  __syncthreads();
  for (int half = 0; half < 2; ++half) {
    int start = blockIdx.x * 64 + half * 32;
    if (threadIdx.x == 0) {
      wait(&empty, half ^ 1);
      arrive_expecting(&full, BYTES / 2);
      load_bulk(tile, x + start, BYTES / 2, &full);
    } else if (threadIdx.x >= 32) {
      wait(&full, half);
      if (fault == 1) arrive(&empty);
      out[start + threadIdx.x - 32] = tile[threadIdx.x - 32];
      if (fault != 1) arrive(&empty);
    }
  }
}

// Any thread may fence, if it does so between the write and the copy.
ALONE(stores) {
  TILE;
  if (fault == 1) fence_proxy();
  tile[threadIdx.x] = x[global_index()];
  if (fault == 2) PTX("fence.proxy.async.global;");
  if (fault == 3 && threadIdx.x == 0) fence_proxy();
  if (fault == 4 || (fault == 0 && blockIdx.x % 2)) fence_proxy();
  if (fault != 4) __syncthreads();
  if (threadIdx.x == 63) {
    if (fault >= 5 || (fault == 0 && blockIdx.x % 2 == 0)) fence_proxy();
    store_bulk(out + blockIdx.x * 64, tile, BYTES);
    if (fault != 5) commit_stores();
    if (fault == 6) await_stores(1);
    if (fault == 7) await_store_reads(0);
    if (fault == 8) return;
    if (fault < 6) await_stores(0);
    tile[0] = -1;
    state[blockIdx.x] = out[blockIdx.x * 64];
  }
}

ALONE(reloads) {
  TILE;
  __shared__ u64 full;
  if (threadIdx.x == 0) init(&full, 1);
  state[global_index()] = x[global_index()];
  if (fault == 1) fence_proxy();
  if (fault != 1) PTX("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x == 0) {
    arrive_expecting(&full, BYTES);
    load_bulk(tile, state + blockIdx.x * 64, BYTES, &full);
  }
  wait(&full, 0);
  out[global_index()] = tile[threadIdx.x];
}

ALONE(makes_map) {
  TILE;
  __shared__ __align__(128) TensorMap draft;
  __shared__ u64 full;
  auto* map = reinterpret_cast<TensorMap*>(state) + blockIdx.x;
  if (threadIdx.x == 0) {
    init(&full, 1);
    describe(&draft, x, 16, fault == 1 ? 17 : 16, fault == 2 ? 15 : 16, 4);
    if (fault == 3) *map = draft;
  }
  if (threadIdx.x < 32 && fault != 3) publish_map(map, &draft);
  __syncthreads();
  if (threadIdx.x == 32) {
    if (fault != 4) acquire_map(map);
    arrive_expecting(&full, BYTES);
    int column = fault == 6, row = 4 * blockIdx.x + (fault == 1);
    load_box(tile + 4 * (fault == 7), fault == 5 ? &draft : map, column, row, &full);
    if (fault == 8) store_box(map, 0, -1, tile);
  }
  wait(&full, 0);
  out[global_index()] = tile[threadIdx.x];
}

PAIRED(reads_peer) {
  TILE;
  tile[threadIdx.x] = x[global_index() ^ 64];
  if (fault == 1) {
    PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  } else if (fault != 2) {
    cluster_sync();
  }
  out[global_index()] = in_block(tile, cluster_rank() ^ (fault == 3 ? 2 : 1))[threadIdx.x];
  if (fault == 4) return;
  if (fault == 5 && threadIdx.x >= 32) __syncthreads();
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
}

// Each block loads half of a row for both.
PAIRED(multicasts) {
  TILE;
  __shared__ u64 full;
  if (threadIdx.x == 0) init(&full, 1);
  PTX("fence.mbarrier_init.release.cluster;");
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  u32 rank = cluster_rank();
  for (int row = 0; row < 2; ++row) {
    if (threadIdx.x == 0) {
      arrive_expecting(&full, BYTES);
      const int* from = x + (blockIdx.x - rank + row) * 64 + 32 * rank;
      multicast_bulk(tile + 32 * rank, from, BYTES / 2, &full, 3);
    }
    if (fault == 2 && row > rank) return;
    wait(&full, row);
    if (fault == 1) cluster_sync();
    if (row == rank) out[global_index()] = tile[threadIdx.x];
    if (fault != 1 && !row) cluster_sync();
  }
}

PAIRED(sends) {
  TILE;
  __shared__ __align__(16) int sent[64];
  __shared__ u64 full, received;
  u32 peer = cluster_rank() ^ 1;
  if (threadIdx.x == 0) init(&full, 1);
  if (threadIdx.x == 0) init(&received, 1);
  sent[threadIdx.x] = x[global_index() ^ 64];
  fence_proxy();
  cluster_sync();
  if (threadIdx.x == 0) {
    arrive_expecting(&full, BYTES);
    send_bulk(tile, sent, BYTES, &full, peer);
  }
  wait(fault == 1 ? &received : &full, fault == 1);
  out[global_index()] = tile[threadIdx.x];
  if (fault == 2) return;
  if (threadIdx.x == 0) arrive_at(&received, peer);
  wait(&received, 0);
}

// Fault 1 fences only within a block, and fault 2 counts with another cluster.
PAIRED(signals_in_cluster) {
  int* flag = state + blockIdx.x;
  if (threadIdx.x == 0) {
    int* count = state + 4 + (fault == 2 ? 0 : blockIdx.x / 2);
    PTX("red.relaxed.cluster.add.u32 [%0], 1;", "l"(count));
  }
  out[global_index() ^ 64] = ~x[global_index() ^ 64];
  __syncthreads();
  if (threadIdx.x == 0) {
    if (fault == 1) PTX("fence.acq_rel.cta;");
    if (fault != 1) PTX("fence.acq_rel.cluster;");
    PTX("st.relaxed.cluster.u32 [%0], 1;", "l"(flag));
    for (int raised = 0; !raised;) {
      asm volatile("ld.acquire.cluster.u32 %0, [%1];"
                   : "=r"(raised)
                   : "l"(state + (blockIdx.x ^ 1))
                   : "memory");
    }
  }
  __syncthreads();
  out[global_index()] ^= ~0;
}
