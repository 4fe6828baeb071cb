// Each kernel is right unless `faulty` is set. They run as 4 blocks of 64 threads, on 256 numbers.
#include "common.cuh"

TWIN(reads_past_end) { out[global_index()] = x[global_index() + faulty]; }

TWIN(writes_before_start) { out[global_index() - faulty] = x[global_index()]; }

TWIN(writes_input) {
  (faulty ? const_cast<int*>(x) : out)[global_index()] = x[global_index()] + 0 * faulty;
}

TWIN(overruns_shared) {
  __shared__ int first[64], second[64];
  second[threadIdx.x] = 0;
  first[threadIdx.x + faulty] = x[global_index()];
  __syncthreads();
  out[global_index()] = first[threadIdx.x] + second[63 - threadIdx.x];
}

TWIN(overruns_local) {
  int values[64];
  for (int i = 0; i < 64; ++i) values[i] = x[blockIdx.x * 64 + i];
  out[global_index()] = values[threadIdx.x + 64 * faulty];
}

__constant__ int zeros[64] = {};
TWIN(overruns_constant) { out[global_index()] = x[global_index()] + zeros[threadIdx.x + faulty]; }

TWIN(misaligns_vector) {
  int i = global_index();
  if (i < 64) reinterpret_cast<int4*>(out)[i] = *reinterpret_cast<const int4*>(x + 4 * i + faulty);
}

TWIN(reads_blank_shared) {
  __shared__ int sums[64];
  if (!faulty) sums[threadIdx.x] = 0;
  __syncthreads();
  out[global_index()] = sums[63 - threadIdx.x] + x[global_index()];
}

TWIN(reads_blank_local) {
  int values[8];
  for (int i = faulty; i < 8; ++i) values[i] = x[global_index()];
  out[global_index()] = values[threadIdx.x % 8];
}

TWIN(accumulates_into_blank_output) {
  if (!faulty) out[global_index()] = 0;
  atomicAdd(&out[global_index()], x[global_index()]);
}

TWIN(reads_before_write) {
  __shared__ int tile[64];
  tile[63 - threadIdx.x] = x[blockIdx.x * 64 + 63 - threadIdx.x];
  if (!faulty) __syncthreads();
  out[global_index()] = tile[threadIdx.x];
}

TWIN(overwrites_while_read) {
  __shared__ int tile[64];
  tile[threadIdx.x] = x[global_index()];
  __syncthreads();
  int next = tile[min(threadIdx.x + 1, 63)];
  if (!faulty) __syncthreads();
  tile[threadIdx.x] = next;
  __syncthreads();
  out[global_index()] = threadIdx.x ? tile[threadIdx.x - 1] : x[global_index()];
}

TWIN(writes_flag) {
  state[0] = faulty ? blockIdx.x : 1;
  out[global_index()] = x[global_index()];
}

TWIN(announces_from_one_warp) {
  __shared__ int start;
  if (threadIdx.x < 32) start = blockIdx.x * 64;
  faulty ? __syncwarp() : __syncthreads();
  out[global_index()] = x[(start + threadIdx.x) % 256];
}

// Each thread has written the value itself, whatever the others do.
TWIN(announces_from_every_thread) {
  __shared__ int start;
  if (!faulty || threadIdx.x < 2) start = blockIdx.x * 64;
  __syncwarp();
  out[global_index()] = x[(start + threadIdx.x) % 256];
}

TWIN(announces_from_one_block) {
  if (!faulty || blockIdx.x == 0) state[0] = 1;
  __syncwarp();
  out[global_index()] = x[global_index()] * state[0];
}

TWIN(writes_neighbouring_bytes) {
  __shared__ unsigned char bytes[64];
  bytes[threadIdx.x >> faulty] = threadIdx.x;
  __syncthreads();
  out[global_index()] = x[blockIdx.x * 64 + bytes[threadIdx.x]];
}

TWIN(loses_update) {
  if (faulty) state[0] += x[global_index()];
  if (!faulty) atomicAdd(state, x[global_index()]);
  out[global_index()] = x[global_index()];
}

TWIN(clears_then_counts) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  if (!faulty) __syncthreads();
  atomicAdd(&count, 1);
  __syncthreads();
  out[global_index()] = x[global_index()] + count - 64;
}

TWIN(counts_on_lock_step) {
  __shared__ int tile[64];
  volatile int* shared = tile;
  shared[threadIdx.x ^ 1] = x[global_index() ^ 1];
  if (!faulty) __syncwarp();
  out[global_index()] = shared[threadIdx.x];
}

TWIN(syncs_half_warps) {
  __shared__ int tile[64];
  int distance = faulty ? 16 : 8;
  tile[threadIdx.x ^ distance] = x[global_index() ^ distance];
  __syncwarp(0xffff << (threadIdx.x & 16));
  out[global_index()] = tile[threadIdx.x];
}

TWIN(syncs_named_barriers) {
  __shared__ int tile[64];
  if (threadIdx.x < 32) {
    if (faulty) asm volatile("bar.arrive 1, 64;" ::: "memory");
    for (int i = threadIdx.x; i < 64; i += 32) tile[i] = x[blockIdx.x * 64 + i];
    if (!faulty) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    for (int i = threadIdx.x - 32; i < 64; i += 32) out[blockIdx.x * 64 + i] = tile[i];
  }
}

TWIN(last_block_finishes) {
  __shared__ bool last;
  state[1 + global_index()] = x[global_index()];
  if (!faulty) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(state, 1) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  for (int i = threadIdx.x; i < 256; i += 64) out[i] = state[1 + i];
  if (threadIdx.x == 0) state[0] = 0;
}

TWIN(waits_for_every_block) {
  state[1 + global_index()] = x[255 - global_index()];
  __syncthreads();
  if (threadIdx.x == 0) {
    if (faulty) __threadfence_block();
    if (!faulty) __threadfence();
    atomicAdd(state, 1);
    while (*static_cast<volatile int*>(state) < gridDim.x) continue;
  }
  __syncthreads();
  out[global_index()] = state[256 - global_index()];
}

TWIN(waits_for_earlier_block) {
  volatile int* turn = state;
  if (threadIdx.x == 0) {
    while (*turn != blockIdx.x) continue;
    __threadfence();
    state[1] += 1;
    __threadfence();
    *turn = blockIdx.x + 1 + faulty;
  }
  out[global_index()] = x[global_index()];
}

TWIN(takes_lock) {
  while (atomicCAS(state, 0, 1) && !faulty) continue;
  __threadfence();
  state[1] += 1;
  state[2] += 1;
  __threadfence();
  if (!faulty) atomicExch(state, 0);
  out[global_index()] = x[global_index()];
}

TWIN(checks_before_maximum) {
  int value = x[global_index()];
  if (value > state[0]) faulty ? state[0] = value : atomicMax(state, value);
  for (int seen = state[1], old; (old = atomicCAS(state + 1, seen, seen + value)) != seen;)
    seen = old;
  out[global_index()] = value;
}

TWIN(returns_before_barrier) {
  out[global_index()] = x[global_index()];
  if (threadIdx.x >= 40 && !faulty) return;
  if (threadIdx.x < 40) {
    __syncthreads();
    atomicAdd(state, 1);
  }
  __syncthreads();
}

TWIN(shuffles_in_branch) {
  int value = x[global_index()];
  if (threadIdx.x % 32 < 16) value = __shfl_sync(faulty ? ALL : 0xffff, value, threadIdx.x);
  __syncthreads();
  out[global_index()] = value;
}

TWIN(leaves_itself_out) {
  out[global_index()] = __shfl_sync(ALL >> faulty, x[global_index()], threadIdx.x);
}

TWIN(shuffles_from_idle_lane) {
  out[global_index()] = x[global_index()];
  if (threadIdx.x >= 20) return;
  int next = __shfl_down_sync(0xfffff, 1, 1);
  if (threadIdx.x < 19 + faulty) out[global_index()] *= next;
}

TWIN(never_advances) {
  volatile int* kept = out;  // or the compiler may drop an endless loop
  for (int i = global_index(); i < 256; i += 256 * !faulty) kept[i] = x[i];
}

TWIN(asserts) {
  assert(threadIdx.x + faulty < 64);
  out[global_index()] = x[global_index()];
}

__device__ __noinline__ int descend(const int* x, int depth) {
  if (depth == 0) return *x;
  int below = descend(x, depth - 1);
  return below > 0 ? below : descend(x + 1, 0);
}
TWIN(recurses) { out[global_index()] = descend(x + global_index(), faulty ? -1 : 20); }

TWIN(copies_asynchronously) {
  __shared__ int tile[64];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(x + global_index())
               : "memory");
  asm volatile("cp.async.commit_group;");
  if (!faulty) asm volatile("cp.async.wait_group 0;" ::: "memory");
  if (faulty) asm volatile("cp.async.wait_group 1;" ::: "memory");
  __syncthreads();
  out[global_index() ^ 33] = tile[threadIdx.x ^ 33];
}

TWIN(overwrites_copy) {
  __shared__ int tile[64];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(x) : "memory");
  if (!faulty) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  tile[threadIdx.x ^ 33] = x[global_index() ^ 33];
  __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[global_index()] = tile[threadIdx.x];
}

TWIN(disagrees_on_barrier_count) {
  asm volatile("bar.sync 1, %0;" ::"r"(faulty && threadIdx.x < 32 ? 96 : 64));
  out[global_index()] = x[global_index()];
}

TWIN(discards_racing_read) {
  int i = blockIdx.x * 64 + threadIdx.x % 32;
  int seen;
  asm volatile("ld.u32 %0, [%1];" : "=r"(seen) : "l"(state + i) : "memory");
  if (threadIdx.x < 32) state[i] = seen + 1;
  out[global_index()] = x[global_index()] + seen * faulty;
}

struct Padded {
  char tag;
  int value;
  __device__ __noinline__ void set(int to) { value = to; }
};
__device__ __noinline__ int value_of(Padded padded) { return padded.value; }
TWIN(copies_padding) {
  Padded padded[2];
  padded[0].tag = 1;
  padded[faulty].set(x[global_index()]);
  out[global_index()] = value_of(padded[0]);
}

TWIN(sums_volatile_partials) {
  volatile int* partials = state + 1;
  out[global_index()] = x[global_index()];
  if (threadIdx.x) return;
  partials[blockIdx.x] = blockIdx.x + 1;
  if (!faulty) __threadfence();
  if (atomicAdd(state, 1) != gridDim.x - 1) return;
  state[5] = partials[0] + partials[1] + partials[2];
}

TWIN(reads_three_of_four_words) {
  __shared__ __align__(16) int three[3];
  if (threadIdx.x < 3 - faulty) three[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[global_index()] = x[global_index()] + three[0] + three[1] + three[2] - 3;
}
