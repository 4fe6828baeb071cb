// Right kernels, each using some part of CUDA C++.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

KERNEL gather(const int* x, int* out, int count, int stride) {
  if (global_index() < count) out[global_index()] = x[global_index() * (long long)stride];
}

KERNEL read_byte(const char* x, char* out, long long offset) { *out = x[offset]; }

KERNEL write_byte(char* out, long long offset) { out[offset] = 1; }

KERNEL positions(int* out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned lane, below;
  asm("mov.u32 %0, %%laneid; mov.u32 %1, %%lanemask_lt;" : "=r"(lane), "=r"(below));
  int index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] = lane == thread % 32 && __popc(below) == lane ? index : -1;
}

extern "C" __global__ void __launch_bounds__(64) reverse_dynamically(const int* x, int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

struct Table {
  int entries[6];
};
KERNEL index_parameter(const __grid_constant__ Table table, int* out) {
  out[threadIdx.x] = table.entries[threadIdx.x];
}

__constant__ short primes[] = {2, 3, 5, 7};
__device__ int launches = 10;
__device__ int* counter = &launches;
KERNEL use_variables(int* out) { *out = primes[++*counter % 4] * 100 + launches; }

KERNEL read_launches(int* out) { *out = launches; }
KERNEL add_to_launches(const int* x, int index) { (&launches)[index] += *x; }

__device__ int triple(int value) { return 3 * value; }
__device__ int (*chosen)(int);
KERNEL choose_function() { chosen = triple; }
KERNEL call_chosen(int* out) { *out = chosen(5); }

struct Shape {
  __device__ virtual int area(int size) const = 0;
};
struct Square : Shape {
  __device__ int area(int size) const override { return size * size; }
};
struct Strip : Shape {
  __device__ int area(int size) const override { return size; }
};
__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ Table rotate(Table table, int by) {
  Table turned;
  for (int i = 0; i < 6; ++i) turned.entries[i] = table.entries[(i + by) % 6];
  __syncthreads();
  return turned;
}
__device__ __noinline__ void leave_if(bool condition) {
  if (condition) asm volatile("exit;");
}
KERNEL call_functions(int* out) {
  int i = threadIdx.x;
  Square square;
  Strip strip;
  const Shape* shapes[] = {&square, &strip};
  out[i] = shapes[i % 2]->area(i) + 1000 * fibonacci(i);
  leave_if(i == 3);
  out[i] += 100000 * rotate({0, 1, 2, 3, 4, 5}, i).entries[1];
}

KERNEL call_pointer(int (*function)(int), int* out) { *out = function(*out); }

KERNEL tally_at_barrier(const int* x, int* out) {
  int odd = x[threadIdx.x] % 2;
  int count = __syncthreads_count(odd), all = __syncthreads_and(odd), any = __syncthreads_or(odd);
  out[threadIdx.x] = count * 100 + all * 10 + any;
}

KERNEL work_as_warp(const int* x, int* out) {
  constexpr unsigned ALL = 0xffffffff;
  int lane = threadIdx.x, value = x[lane];
  int results[] = {__shfl_up_sync(ALL, value, 3, 8),
                   __shfl_down_sync(ALL, value, 3, 16),
                   __shfl_xor_sync(ALL, value, 5),
                   __shfl_sync(ALL, value, 2, 4),
                   int(__ballot_sync(ALL, value % 2)),
                   int(__match_any_sync(ALL, value % 3)),
                   __reduce_min_sync(ALL, value - 500),
                   __reduce_add_sync(0xffff << (lane & 16), value),
                   __any_sync(ALL, lane == 7) * 2 + __all_sync(ALL, lane != 7)};
  for (int i = 0; i < 9; ++i) out[32 * i + lane] = results[i];
  out[32 * 9 + lane] = lane % 4 ? 0 : __activemask();
}

KERNEL use_maths(const float* x, float* out) {
  float value = x[threadIdx.x];
  __half2 pair = __hmul2(__float2half2_rn(value), __float2half2_rn(2.0f));
  out[threadIdx.x] = sinf(value * 1e6f) + expf(value) + pow(double(value), 1.5) +
                     __high2float(pair) + float(__nv_bfloat16(value) + __nv_bfloat16(1.0f));
}

KERNEL add_halves(const float* x, __half* out) {
  atomicAdd(out + threadIdx.x % 2, __half(x[threadIdx.x]));
}

KERNEL greet() {
  printf("%s %d|%5.2f|%llx|%c|%-3u|100%%\n", "thread", -int(threadIdx.x), 1.5f, 1ull << 40, 'k',
         7u);
}

KERNEL wait_for_clock(int* out) {
  for (long long start = clock64(); clock64() - start < 100000;) __nanosleep(10);
  *out = 1;
}

KERNEL classify(const int* x, int* out) {
  if (x[threadIdx.x] > 4242) {
    out[threadIdx.x] = 1;  // large
  } else {
    out[threadIdx.x] = 2;  // small
  }
}

KERNEL allocate(void** out) { *out = malloc(4); }

KERNEL scan_by_looking_back(const int* x, int* out, int* totals, volatile int* ready) {
  __shared__ int before;
  int sum = 0;
  for (int i = 0; i <= threadIdx.x; ++i) sum += x[blockIdx.x * blockDim.x + i];
  if (threadIdx.x == blockDim.x - 1) {
    while (blockIdx.x && !ready[blockIdx.x - 1]) continue;
    __threadfence();
    before = blockIdx.x ? totals[blockIdx.x - 1] : 0;
    totals[blockIdx.x] = before + sum;
    __threadfence();
    ready[blockIdx.x] = 1;
  }
  __syncthreads();
  out[global_index()] = before + sum;
}

KERNEL index_local_arrays(int* out, int index) {
  int before[3] = {1, 2, 3}, middle[3] = {4, 5, 6}, after[3] = {7, 8, 9};
  *out = before[index & 1] + middle[index] + after[index & 1];
}

KERNEL announce(int* out, int writers) {
  __shared__ int value;
  if (threadIdx.x < writers) value = writers;
  __syncwarp();
  out[threadIdx.x] = value;
}

KERNEL count_threads(int* out, int reader, int waits) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, 1);
  if (waits) __syncthreads();
  if (threadIdx.x == reader) *out = total;
}

// Right: each plain read of a value that atomics change is a hint, or comes after a ticket.
KERNEL reads_beside_atomics(const int* x, int* out, int* state) {
  __shared__ int best;
  if (threadIdx.x == 0) best = state[0];
  __syncthreads();
  if (x[global_index()] > best) atomicMax(state, x[global_index()]);
  atomicMax(state + 3, state[0]);
  atomicAdd(state + 1, x[global_index()]);
  __threadfence();
  if (atomicAdd(state + 2, 1) != gridDim.x * blockDim.x - 1) return;
  __threadfence();
  for (int i = 0; i < 3; ++i) out[i] = state[i];
}

// Right, like the next three: the bits that it reads are final, whatever other atomics do.
KERNEL reads_what_all_set(int* out, int* state) {
  atomicExch(state, 1);
  atomicMax(state + 1, 1);
  atomicCAS(state + 2, 0, 1);
  out[global_index()] = state[0] * state[1] * state[2];
}

KERNEL reads_own_bit(int* out, int* state) {
  int i = global_index();
  atomicOr(state + i / 32, 1 << i % 32);
  out[i] = state[i / 32] >> i % 32 & 1;
}

KERNEL reads_own_half(int* out, int* state) {
  int i = global_index();
  atomicAdd(state + i / 2, 1 << i % 2 * 16);
  out[i] = reinterpret_cast<short*>(state)[i];
}

KERNEL reads_own_key(int* out, int* state) {
  int key = 1 + global_index() % 5, slot = 0;
  for (;; ++slot) {
    int held = state[slot];
    if (!held) held = atomicCAS(state + slot, 0, key);
    if (!held || held == key) break;
  }
  asm volatile("" ::: "memory");  // or the compiler would not read it again
  out[global_index()] = state[slot] - key + 1;
}

KERNEL raise_maximum(int* out, int reader) {
  __shared__ int best;
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  int value = threadIdx.x * 7 % 64;
  if (value > best) atomicMax(&best, value);
  asm volatile("" ::: "memory");
  if (threadIdx.x == reader) *out = best;
}

KERNEL total_in_last_block(int* out, int* state, int waits) {
  __shared__ bool last;
  atomicAdd(state + 1, 1);
  __threadfence();
  if (waits) __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(state, 1) == gridDim.x - 1;
  __syncthreads();
  if (last && threadIdx.x == 0) *out = state[1];
}

KERNEL signal_within_warp(int* out, int fences) {
  __shared__ volatile int ready;
  __shared__ int message;
  ready = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    while (ready != 1) continue;
    __threadfence_block();
    *out = message;
  } else {
    message = 7;
    if (fences) __threadfence_block();
    ready = 1;
  }
}

KERNEL add_to_unset(const int* x, int* out, int count) {
  int sum;
  for (int i = 0; i < count; ++i) sum += x[i];
  *out = sum;
}
