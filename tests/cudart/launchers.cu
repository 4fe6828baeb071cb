// Right kernels, and launchers that each have one fault unless `is_right`. All compute 2 * x.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

constexpr int THREADS = 64;

__constant__ float factor;
__device__ float chosen_factor;

__global__ void scale(const float* x, float* out, int64_t n, float by) {
  const int64_t i = (int64_t(blockIdx.y) * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = by * x[i];
}

__global__ void twice_by_fours(const float4* x, float4* out, int64_t fours) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= fours) return;
  const float4 v = x[i];
  out[i] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
}

__global__ void add_to(const float* x, float* sum, int64_t n) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) sum[i] += x[i];
}

__global__ void add_atomically(const float* x, float* sum, int64_t n) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(sum + i, x[i]);
}

__global__ void twice_through_shared(const float* x, float* out, int64_t n) {
  extern __shared__ float staged[];
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) staged[i] = x[i];
  __syncthreads();
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) out[n - 1 - i] = 2 * staged[n - 1 - i];
}

__global__ void scale_by_factor(const float* x, float* out, int64_t n) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) out[i] = factor * x[i];
}

static unsigned blocks(int64_t n) { return n ? (n + THREADS - 1) / THREADS : 1; }

static void launch(const float* x, float* out, int64_t n, float by, cudaStream_t stream = 0) {
  scale<<<blocks(n), THREADS, 0, stream>>>(x, out, n, by);
}

void grid_rounds_down(const float* x, float* out, int64_t n, bool is_right) {
  const unsigned grid = is_right || n < THREADS ? blocks(n) : n / THREADS;
  scale<<<grid, THREADS>>>(x, out, n, 2);
}

void empty_grid(const float* x, float* out, int64_t n, bool is_right) {
  if (is_right && !n) return;
  scale<<<(n + THREADS - 1) / THREADS, THREADS>>>(x, out, n, 2);
}

void block_too_large(const float* x, float* out, int64_t n, bool is_right) {
  scale<<<1, 8 * n + 1>>>(x, out, n, 2);
  if (is_right && cudaGetLastError() != cudaSuccess) launch(x, out, n, 2);
}

void exits_on_a_refusal(const float* x, float* out, int64_t n, bool is_right) {
  const unsigned block = is_right || n < 9 ? THREADS : 2048;
  scale<<<blocks(n), block>>>(x, out, n, 2);
  if (cudaGetLastError() != cudaSuccess) exit(EXIT_FAILURE);
}

void missing_opt_in(const float* x, float* out, int64_t n, bool is_right) {
  const int bytes = 256 * n;
  const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
  cudaFuncSetAttribute(twice_through_shared, attribute, is_right ? bytes : 48 << 10);
  twice_through_shared<<<1, THREADS, bytes>>>(x, out, n);
}

void shared_size_in_elements(const float* x, float* out, int64_t n, bool is_right) {
  cudaFuncSetAttribute(twice_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 48 << 10);
  twice_through_shared<<<1, THREADS, n*(is_right ? sizeof(float) : 1)>>>(x, out, n);
}

void dispatch_ignores_alignment(const float* x, float* out, int64_t n, bool is_right) {
  const bool is_aligned = (uintptr_t(x) | uintptr_t(out)) % sizeof(float4) == 0;
  if (n % 4 || (is_right && !is_aligned)) return launch(x, out, n, 2);
  twice_by_fours<<<blocks(n / 4), THREADS>>>((const float4*)x, (float4*)out, n / 4);
}

void scratch_too_small(const float* x, float* out, int64_t n, bool is_right) {
  float* scratch;
  cudaMalloc(&scratch, (is_right || n < 8 ? n : n - 1) * sizeof(float));
  launch(x, scratch, n, 1);
  launch(scratch, out, n, 2);
  cudaFree(scratch);
}

void scratch_not_cleared(const float* x, float* out, int64_t n, bool is_right) {
  float* sum;
  cudaMalloc(&sum, n * sizeof(float));
  cudaMemset(sum, 0, n * (is_right ? sizeof(float) : 1));
  add_to<<<blocks(n), THREADS>>>(x, sum, n);
  launch(sum, out, n, 2);
  cudaFree(sum);
}

void use_after_free(const float* x, float* out, int64_t n, bool is_right) {
  float* scratch;
  cudaMallocAsync(&scratch, n * sizeof(float), 0);
  launch(x, scratch, n, 1);
  if (!is_right) cudaFreeAsync(scratch, 0);
  launch(scratch, out, n, 2);
  if (is_right) cudaFreeAsync(scratch, 0);
}

void memset_past_the_end(const float* x, float* out, int64_t n, bool is_right) {
  cudaMemset(out, 0, (is_right ? n : (n + 3) / 4 * 4) * sizeof(float));
  add_to<<<blocks(n), THREADS>>>(x, out, n);
  add_to<<<blocks(n), THREADS>>>(x, out, n);
}

void ignores_its_stream(const float* x, float* out, int64_t n, bool is_right, cudaStream_t stream) {
  launch(x, out, n, 2, is_right ? stream : 0);
}

// A blocking stream takes turns with the caller's default stream, and a non-blocking one does not.
void own_stream(const float* x, float* out, int64_t n, bool is_right) {
  cudaStream_t own;
  cudaStreamCreateWithFlags(&own, is_right ? cudaStreamDefault : cudaStreamNonBlocking);
  launch(x, out, n, 2, own);
  cudaStreamDestroy(own);
}

void fork_without_join(const float* x, float* out, int64_t n, bool is_right, cudaStream_t stream) {
  cudaStream_t side;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, stream);
  cudaStreamWaitEvent(side, event);
  launch(x, out, n / 2, 2, side);
  launch(x + n / 2, out + n / 2, n - n / 2, 2, stream);
  cudaEventRecord(event, side);
  if (is_right) cudaStreamWaitEvent(stream, event);
  cudaEventDestroy(event);
  cudaStreamDestroy(side);
}

void stages_unordered(const float* x, float* out, int64_t n, bool is_right) {
  float* scratch;
  cudaStream_t first, second;
  cudaMalloc(&scratch, n * sizeof(float));
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  launch(x, scratch, n, 1, first);
  if (is_right) cudaStreamSynchronize(first);
  launch(scratch, out, n, 2, second);
  cudaFree(scratch);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

// Atomics on two streams need no order, but a read of their total does.
void reads_a_sum_too_soon(const float* x, float* out, int64_t n, bool is_right) {
  float* sum;
  cudaStream_t first, second;
  cudaMalloc(&sum, n * sizeof(float));
  cudaMemset(sum, 0, n * sizeof(float));
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  add_atomically<<<blocks(n), THREADS, 0, first>>>(x, sum, n);
  add_atomically<<<blocks(n), THREADS, 0, second>>>(x, sum, n);
  if (is_right) cudaStreamSynchronize(first);
  launch(sum, out, n, 1, second);
  cudaFree(sum);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

void frees_on_another_stream(const float* x, float* out, int64_t n, bool is_right,
                             cudaStream_t stream) {
  float* scratch;
  cudaMallocAsync(&scratch, n * sizeof(float), stream);
  launch(x, scratch, n, 1, stream);
  launch(scratch, out, n, 2, stream);
  cudaFreeAsync(scratch, is_right ? stream : 0);
}

void reads_a_copy_too_soon(const float* x, float* out, int64_t n, bool is_right) {
  float *pinned, two = 2;
  cudaMallocHost(&pinned, sizeof(float));
  *pinned = 1;
  cudaMemcpyToSymbol(chosen_factor, &two, sizeof(float));
  cudaMemcpyFromSymbolAsync(pinned, chosen_factor, sizeof(float));
  if (is_right) cudaStreamSynchronize(0);
  launch(x, out, n, *pinned);
  cudaFreeHost(pinned);
}

void divides_by_zero(const float* x, float* out, int64_t n, bool is_right) {
  const int64_t tiles = n / 20;
  const volatile int64_t per_tile = is_right || tiles != 1 ? 0 : n / (tiles - 1);
  launch(x, out, n + per_tile, 2);
}

// Right, with state that lasts: a workspace that grows, and a constant that is set once.
void keeps_a_workspace(const float* x, float* out, int64_t n, bool) {
  static float* workspace;
  static int64_t capacity = -1;
  const float two = 2;
  if (capacity < 0) cudaMemcpyToSymbol(factor, &two, sizeof(two));
  if (n > capacity) {
    cudaFree(workspace);
    cudaMalloc(&workspace, (capacity = n) * sizeof(float));
  }
  scale_by_factor<<<blocks(n), THREADS>>>(x, workspace, n);
  cudaMemcpy(out, workspace, n * sizeof(float), cudaMemcpyDeviceToDevice);
}

void grid_y_too_tall(const float* x, float* out, int64_t n, bool is_right) {
  cudaMemset(out, 0, n * sizeof(float));
  scale<<<is_right ? dim3(blocks(n)) : dim3(1, blocks(n)), THREADS>>>(x, out, n, 2);
}
