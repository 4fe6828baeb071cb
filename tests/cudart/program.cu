// A program that does whatever its first argument names.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__managed__ int answer;

__global__ void fill(int* out) { out[threadIdx.x] = threadIdx.x; }
__global__ void add_one(int* x) { x[threadIdx.x] += 1; }
__global__ void sum_first(int* x, int n) {
  x[1] = x[0] + (n > 63) * *static_cast<volatile int*>(x + 63);
}
__global__ void negate_first(char* x, int n) {
  const char value = *static_cast<volatile char*>(x + threadIdx.x);
  if (threadIdx.x < n) x[threadIdx.x] = -value;
}
__global__ void greet(const int* x) { printf("device %d\n", answer = *x); }

template <bool HAS_BARRIER, bool USES_NEIGHBOUR>
__global__ void shift(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = out[threadIdx.x];
  if (HAS_BARRIER) __syncthreads();
  const int neighbour = tile[threadIdx.x ^ 32];
  out[threadIdx.x] = USES_NEIGHBOUR || threadIdx.x > blockDim.x ? neighbour : 0;
}

struct FreedAtExit {
  int* memory;
  FreedAtExit() { cudaMalloc(&memory, 64 * sizeof(int)); }
  ~FreedAtExit() { cudaFree(memory); }
} device;

int main(int count, char** arguments) {
  const std::string what = arguments[1];
  int* const x = device.memory;
  printf("host %s\n", arguments[count - 1]);
  if (what == "exits") exit(7);
  fill<<<1, what.find("uninitialised") == 0 ? 63 : 64>>>(x);
  if (what == "overruns") add_one<<<1, 65>>>(x);
  if (what == "uninitialised") add_one<<<1, 64>>>(x);
  if (what == "uninitialised-later")
    for (int n : {63, 64}) sum_first<<<1, 1>>>(x, n);
  if (what == "holds-poison" || what == "lacks-a-byte") {
    char* bytes;
    cudaMalloc(&bytes, 64);
    cudaMemset(bytes, -1, 62);  // as a new allocation's poison is
    negate_first<<<1, 64>>>(bytes, what == "holds-poison" ? 62 : 63);
  }
  if (what == "unchecked") add_one<<<0, 1>>>(x);
  if (what == "races") shift<false, true><<<1, 64>>>(x);
  if (what == "races-harmlessly") shift<false, false><<<1, 64>>>(x);
  if (what == "captures") cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal);
  if (what == "greets") {
    int* managed;
    cudaMallocManaged(&managed, sizeof(int));
    *managed = 41;
    shift<true, true><<<1, 64>>>(x);
    std::thread([&] { add_one<<<1, 1>>>(managed); }).join();
    greet<<<1, 1>>>(managed);
    cudaDeviceSynchronize();
    printf("host %d\n", answer);
    return 3;
  }
}
