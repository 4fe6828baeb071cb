// Twins as in twins.cu, for the finer points of PTX's memory model.
#include "common.cuh"

__device__ void copy(const int* x, int* out) { out[global_index()] = x[global_index()]; }

TWIN(counts_in_block_scope) {
  copy(x, out);
  atomicAdd_block(state + 1 + blockIdx.x, 1);
  faulty ? atomicAdd_block(state, 1) : atomicAdd(state, 1);
}

TWIN(mixes_scopes) {
  copy(x, out);
  if (blockIdx.x == 0 && threadIdx.x == 0) atomicAdd_block(state + !faulty, 1);
  atomicAdd(state, 1);
}

// Each block waits for the one before, and adds one to that one's number.
template <class Wait>
__device__ void pass_along(const int* x, int* out, int* state, Wait wait_and_read) {
  copy(x, out);
  if (threadIdx.x) return;
  int *flags = state, *numbers = state + 64;
  int before = blockIdx.x ? wait_and_read(flags + blockIdx.x - 1, numbers + blockIdx.x - 1) : 0;
  numbers[blockIdx.x] = before + 1;
  asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(flags + blockIdx.x) : "memory");
}

__device__ void await(volatile int* flag) {
  while (!*flag) continue;
}

TWIN(acquires_in_block_scope) {
  pass_along(x, out, state, [=](int* flag, int* number) {
    for (int up = 0; !up;) {
      if (faulty) asm volatile("ld.acquire.cta.u32 %0, [%1];" : "=r"(up) : "l"(flag) : "memory");
      if (!faulty) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(up) : "l"(flag) : "memory");
    }
    return *number;
  });
}

TWIN(reads_stale_copy) {
  pass_along(x, out, state, [=](int* flag, int* number) {
    await(flag);
    faulty ? __threadfence_block() : __threadfence();
    return *number;
  });
}

TWIN(passes_cache_by) {
  pass_along(x, out, state, [=](int* flag, int* number) {
    await(flag);
    asm volatile("" ::: "memory");
    return faulty ? *number : __ldcg(number);
  });
}

// Here the sector is fetched after the write, but nothing makes it so.
TWIN(fetches_sector_early) {
  copy(x, out);
  if (global_index() == 0) {
    state[64] = 7;
    __threadfence();
    atomicExch(state, 1);
  } else if (global_index() == 64) {
    state[128] = state[faulty ? 65 : 72];
    await(state);
    asm volatile("" ::: "memory");
    state[129] = state[64];
  }
}

// Unlike __ldg, this is never merged with a plain read.
__device__ int read_only(const int* address) {
  int value;
  asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

TWIN(reads_own_write_read_only) {
  state[global_index() ^ 33] = x[global_index() ^ 33];
  __syncthreads();
  out[global_index()] = faulty ? read_only(state + global_index()) : state[global_index()];
}

TWIN(tests_count_read_only) {
  atomicAdd(state + blockIdx.x, 1);
  __syncthreads();
  if ((faulty ? read_only(state + blockIdx.x) : state[blockIdx.x]) > 0) copy(x, out);
}

TWIN(overwrites_after_read_only_read) {
  int before = read_only(state + global_index());
  state[global_index()] = before + x[global_index()];
  out[global_index()] = faulty ? read_only(state + global_index()) : x[global_index()];
}

TWIN(shuffles_for_a_barrier) {
  __shared__ int tile[64];
  tile[threadIdx.x ^ 1] = x[global_index() ^ 1];
  int one = __shfl_sync(ALL, 1, 0);
  if (!faulty) __syncwarp();
  out[global_index()] = tile[threadIdx.x] * one;
}

TWIN(signals_copy) {
  __shared__ int tile[64];
  __shared__ long long barrier;
  unsigned object = __cvta_generic_to_shared(&barrier);
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(object) : "memory");
  __syncthreads();
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(x + global_index()));
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(object) : "memory");
  for (int done = faulty; !done;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(object)
        : "memory");
  }
  if (faulty) __syncthreads();
  out[global_index() ^ 33] = tile[threadIdx.x ^ 33];
}

__device__ void copy_through(int* tile, const int* x, int* out) {
  int4 four = reinterpret_cast<const int4*>(x)[global_index() / 4];
  if (threadIdx.x % 4 == 0) reinterpret_cast<int4*>(tile)[threadIdx.x / 4] = four;
  __syncthreads();
  out[global_index()] = tile[threadIdx.x];
}

TWIN(counts_on_alignment) {
  __shared__ volatile int word;
  __shared__ int loose[64];
  __shared__ __align__(16) int aligned[64];
  if (threadIdx.x == 0) word = 1;
  copy_through(faulty ? loose : aligned, x, out);
}

// Only strict checks find the faults of the rest.

TWIN(counts_on_being_first) {
  __shared__ int loose[64];
  __shared__ __align__(16) int aligned[64];
  copy_through(faulty ? loose : aligned, x, out);
}

TWIN(writes_same_value) {
  copy(x, out);
  if (faulty) state[0] = 1;
  if (!faulty) *static_cast<volatile int*>(state) = 1;
}

TWIN(reads_hint) {
  copy(x, out);
  int best = *static_cast<volatile int*>(state);
  if (faulty) asm volatile("ld.u32 %0, [%1];" : "=r"(best) : "l"(state));
  if (x[global_index()] > best) atomicMax(state, x[global_index()]);
}

TWIN(overwrites_what_was_shuffled) {
  __shared__ int tile[64];
  tile[threadIdx.x] = x[global_index()];
  __syncwarp();
  int own = __shfl_xor_sync(ALL, tile[threadIdx.x ^ 1], 1);
  if (!faulty) __syncwarp();
  tile[threadIdx.x] = own + 1;
  __syncwarp();
  out[global_index() ^ 2] = tile[threadIdx.x ^ 2] - 1;
}

TWIN(shuffles_ticket) {
  if (threadIdx.x >= 32) return;
  for (int i = threadIdx.x; i < 64; i += 32) {
    state[1 + blockIdx.x * 64 + i] = x[blockIdx.x * 64 + i];
  }
  __threadfence();
  if (!faulty) __syncwarp();
  int ticket = __all_sync(ALL, 1) && threadIdx.x == 0 ? atomicAdd(state, 1) : 0;
  if (__shfl_sync(ALL, ticket, 0) != gridDim.x - 1) return;
  if (!faulty) __threadfence();
  if (!faulty) __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) out[i] = state[1 + i];
}

TWIN(reads_without_acquiring) {
  __shared__ int message;
  __shared__ volatile int ready;
  copy(x, out);
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    message = *x;
    __threadfence_block();
    ready = 1;
  } else if (threadIdx.x == 32) {
    await(&ready);
    if (!faulty) __threadfence_block();
    asm volatile("" ::: "memory");
    state[blockIdx.x] = message;
  }
}

TWIN(locks_without_acquiring) {
  copy(x, out);
  if (threadIdx.x) return;
  while (atomicCAS(state, 0, 1)) continue;
  if (!faulty || blockIdx.x) __threadfence();
  static_cast<volatile int*>(state)[1] = 1 + blockIdx.x;
  __threadfence();
  atomicExch(state, 0);
}

TWIN(fences_volatile_data_in_block_scope) {
  volatile int* data = state + 1;
  copy(x, out);
  if (global_index() == 0) {
    *data = 7;
    faulty ? __threadfence_block() : __threadfence();
    atomicExch(state, 1);
  } else if (global_index() == 64) {
    await(state);
    asm volatile("st.global.u32 [%0], %1;" ::"l"(state + 2), "r"(*data));
  }
}
