__device__ int total;
__constant__ float weights[4] = {1, 1, 1, 1};
__device__ int pool[4];
__device__ int* next = pool;

namespace {
__device__ int hidden = 5;
}

struct Pair {
  short low, high;
};
__constant__ Pair pair;

__global__ void add(const int* x) { total += *x; }
__global__ void read(int* out) { *out = total; }

template <int N>
__global__ void push(int* out) {
  *next++ = hidden += N;
  for (int i = 0; i < 4; ++i) out[i] = pool[i];
}

__global__ void weigh(float* out) { out[threadIdx.x] = weights[threadIdx.x]; }
__global__ void spread(int* out) { *out = pair.high - pair.low; }
