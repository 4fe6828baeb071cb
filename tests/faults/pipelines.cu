// Kernels for Hopper that complement each bit of a matrix. A macro plants each fault.
#include "../emulator/kernels/hopper.cuh"

constexpr int ROWS = 2, COLUMNS = 16, THREADS = ROWS * COLUMNS, STAGES = 2;
constexpr int TILE_BYTES = THREADS * sizeof(int);

// Each block takes a strip of columns. Its first warp loads tiles for its second.
__device__ void run_pipeline(const TensorMap* x, const TensorMap* out, int rows) {
  __shared__ __align__(128) int stages[STAGES][THREADS], result[THREADS];
  __shared__ u64 full[STAGES], empty[STAGES];
  if (threadIdx.x < STAGES) {
    init(&full[threadIdx.x], 1);
    init(&empty[threadIdx.x], THREADS);
  }
#ifndef NO_BARRIER_AFTER_INIT
  __syncthreads();
#endif
  for (int tile = 0; tile * ROWS < rows; ++tile) {
    int stage = tile % STAGES, parity = tile / STAGES % 2, column = blockIdx.x * COLUMNS;
    if (threadIdx.x == 0) {
      wait(&empty[stage], parity ^ 1);
#if defined(EXPECTS_ONLY_ROWS_INSIDE)
      arrive_expecting(&full[stage], min(ROWS, rows - tile * ROWS) * COLUMNS * sizeof(int));
#elif defined(EXPECTS_ALL_STAGES)
      arrive_expecting(&full[stage], sizeof(stages));
#else
      arrive_expecting(&full[stage], TILE_BYTES);
#endif
      load_box(stages[stage], x, column, tile * ROWS, &full[stage]);
    } else if (threadIdx.x >= THREADS) {
      int lane = threadIdx.x - THREADS;
#if defined(TRIES_ONCE)
      try_wait(&full[stage], parity);
#elif defined(KEEPS_PARITY)
      wait(&full[stage], 0);
#else
      wait(&full[stage], parity);
#endif
#ifdef RELEASES_EARLY
      arrive(&empty[stage]);
#endif
      int value = stages[stage][lane];
#ifndef RELEASES_EARLY
      arrive(&empty[stage]);
#endif
#ifndef NO_WAIT_FOR_STORE
      await_store_reads(0);
#endif
      __syncwarp();
      result[lane] = ~value;
#ifndef NO_PROXY_FENCE
      fence_proxy();
#endif
      __syncwarp();
      if (lane == 0) store_box(out, column, tile * ROWS, result);
      commit_stores();
    }
  }
  await_store_reads(0);
}

__global__ void with_host_maps(MAP x, MAP out, int rows) { run_pipeline(&x, &out, rows); }

__global__ void with_device_maps(const int* x, int* out, int rows, int columns, TensorMap* maps) {
  __shared__ __align__(128) TensorMap drafts[2];
  int which = threadIdx.x / 32, height = rows;
#ifdef ROUNDS_MAP_UP
  height = which ? rows : (rows + ROWS - 1) / ROWS * ROWS;
#endif
  maps += 2 * blockIdx.x;
  if (threadIdx.x % 32 == 0)
    describe(&drafts[which], which ? out : x, columns, height, COLUMNS, ROWS);
  publish_map(&maps[which], &drafts[which]);
  __syncthreads();
#ifndef NO_ACQUIRE
  acquire_map(&maps[which]);
#endif
  run_pipeline(&maps[0], &maps[1], rows);
}

// A pair of blocks takes a strip of columns. The first loads each tile for both, and each writes
// one of its rows.
__global__ void in_pairs(MAP x, int* out, int rows, int columns) {
  __shared__ __align__(128) int tile[ROWS][COLUMNS];
  __shared__ u64 full, empty;
  int rank = cluster_rank(), start = blockIdx.x / 2 * COLUMNS, column = start + threadIdx.x;
  if (threadIdx.x == 0) {
    init(&full, 1);
#ifdef WAITS_ONLY_FOR_ITSELF
    init(&empty, COLUMNS);
#else
    init(&empty, 2 * COLUMNS);
#endif
  }
  cluster_sync();
  for (int row = 0; row < rows; row += ROWS) {
    int parity = row / ROWS % 2;
    if (threadIdx.x == 0) arrive_expecting(&full, TILE_BYTES);
    if (threadIdx.x == 0 && rank == 0) {
      wait(&empty, parity ^ 1);
      PTX("cp.async.bulk.tensor.2d.shared::cluster.global." COUNTED
          ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;",
          SHARED(tile), "l"(&x), "r"(start), "r"(row), SHARED(&full), "h"((unsigned short)3));
    }
    wait(&full, parity);
    if (row + rank < rows && column < columns)
      out[(row + rank) * columns + column] = ~tile[rank][threadIdx.x];
#ifdef WAITS_ONLY_FOR_ITSELF
    arrive(&empty);
#else
    arrive_at(&empty, 0);
#endif
  }
#ifndef EXITS_EARLY
  cluster_sync();
#endif
}
