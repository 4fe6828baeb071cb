// Functions of many signatures, most of which report what they were given.
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

enum class Mode { SUM = 1, MAX = -2 };

struct Header {
  int16_t tag;
};

struct Problem : Header {
  const float* x;
  float* out;
  int extents[3];
  struct {
    double gain;
  } tuning;
  Mode mode;
  const Problem* next;
};

struct Mixed {
  float first, second;
  int third;
};

namespace ns {

template <class T, int OFFSET = 0>
__global__ void scale(const T* x, T* out, T by) {
  out[threadIdx.x] = x[threadIdx.x] * by + T(OFFSET);
}

template <class T>
void launch_scale(const T* x, T* out, T by, int n, cudaStream_t stream) {
  scale<<<1, n, 0, stream>>>(x, out, by);
}

namespace {
__global__ void solve_kernel(Problem problem) {
  const int i = threadIdx.x;
  problem.out[i] = problem.x[i] * problem.tuning.gain + problem.extents[1] + int(problem.mode);
}
}  // namespace

void solve(const Problem& problem) { solve_kernel<<<1, problem.extents[0]>>>(problem); }

}  // namespace ns

static double spills(int8_t a, float b, uint16_t c, double d, int e, int64_t f, bool g, Mixed h,
                     __half i, dim3 j, Problem k, float2 l, int m) {
  return a + b + c + d + e + f + g + h.second + h.third + float(i) + j.x * j.y * j.z + k.tag + l.y +
         m;
}
auto* keep = &spills;

float second_half(__half2 pair) { return pair.y; }
int width(const float*) { return 32; }
int width(const __half*) { return 16; }
int chain_length(const Problem* problem) { return problem ? 1 + chain_length(problem->next) : 0; }
extern "C" size_t length(const char* text) { return strlen(text); }
extern "C" float add(float a, int b) { return a + b; }
void host_sum(const int* values, int n, int64_t* sum) {
  for (*sum = 0; n--;) *sum += values[n];
}
int count(const std::vector<int>& values) { return values.size(); }
void refuse(int n) { throw std::invalid_argument("n must be even"); }

int calls() {
  static int made;
  return ++made;
}

void capture_a_graph() { cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal); }
extern "C" int cublasCreate_v2(void**);
void use_cublas() {
  void* handle;
  cublasCreate_v2(&handle);
}
void defined_elsewhere(int);
void use_another_file() { defined_elsewhere(1); }
