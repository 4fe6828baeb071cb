// Launchers that double x, or with -DNEGATE get its sign wrong.
#include "../operands.cuh"

#ifdef NEGATE
constexpr float kSign = -1;
#else
constexpr float kSign = 1;
#endif

struct Plan {
  float factor;
};

struct Problem {
  Operands<float> operands;
  int n;
};

template <class T>
__global__ void times(const T* x, T* out, int n, T factor) {
  if (threadIdx.x < n) out[threadIdx.x] = kSign * factor * x[threadIdx.x];
}

Plan* make_plan(const float* factor) { return new Plan{*factor}; }

int threads_for(int n) { return n + 1; }

int run(const Plan* plan, const Problem& problem, int threads, cudaStream_t stream) {
  times<<<1, threads, 0, stream>>>(problem.operands.x, problem.operands.out, problem.n,
                                   plan->factor);
  return cudaGetLastError();
}

void run(const float* x, float* out, int n, cudaStream_t stream) {
  times<<<1, 32, 0, stream>>>(x, out, n, 2.0f);
}

void twice(const float* x, float* out, int n, cudaStream_t stream) { run(x, out, n, stream); }

struct Affine {  // passed in two kinds of register
  const float* x;
  float factor;
};

extern "C" void run_by_value(Affine affine, Problem problem, cudaStream_t stream) {
  times<<<1, 32, 0, stream>>>(affine.x, problem.operands.out, problem.n, affine.factor);
}

// With -DNEGATE it keeps the length of its first call.
void twice_as_planned(const float* x, float* out, int n, cudaStream_t stream) {
  static const int first = n;
  times<<<1, 32, 0, stream>>>(x, out, kSign < 0 && first < n ? first : n, kSign * 2);
}
