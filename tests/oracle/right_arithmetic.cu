// Right kernels, each in several of the styles that people write. No comparison may blame them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T>
struct Wide {
  using type = float;
};
template <>
struct Wide<double> {
  using type = double;
};
template <class T>
using wide_t = typename Wide<T>::type;

// `lanes` is 1, for a thread that takes a row in order, or 32, for a warp that takes it as a tree.
template <class A>
__device__ A lanes_sum(A value, int lanes) {
  for (int by = lanes / 2; by; by /= 2) value += __shfl_xor_sync(~0u, value, by);
  return value;
}

template <class A>
__device__ A lanes_max(A value, int lanes) {
  for (int by = lanes / 2; by; by /= 2) value = fmax(value, __shfl_xor_sync(~0u, value, by));
  return value;
}

#define EACH_COLUMN for (int col = threadIdx.x; col < cols; col += blockDim.x)

template <class T>
__global__ void row_sum(const T* x, T* out, int cols) {
  wide_t<T> sum = 0;
  EACH_COLUMN sum += wide_t<T>(x[blockIdx.x * cols + col]);
  sum = lanes_sum(sum, blockDim.x);
  if (threadIdx.x == 0) out[blockIdx.x] = T(sum);
}

template <class T>
__global__ void row_sum_by_atomics(const T* x, wide_t<T>* sums, int cols) {
  EACH_COLUMN atomicAdd(&sums[blockIdx.x], wide_t<T>(x[blockIdx.x * cols + col]));
}

template <class T>
__global__ void narrow(const wide_t<T>* sums, T* out) {
  out[blockIdx.x] = T(sums[blockIdx.x]);
}

template <class T>
__global__ void softmax(const T* x, T* out, int cols, bool online, bool logarithm) {
  using A = wide_t<T>;
  x += blockIdx.x * cols;
  A most = A(x[0]), sum = 0;
  if (online) {
    EACH_COLUMN {
      const A next = fmax(most, A(x[col]));
      sum = sum * exp(most - next) + exp(A(x[col]) - next);
      most = next;
    }
    const A own = most;
    most = lanes_max(most, blockDim.x);
    sum *= exp(own - most);
  } else {
    EACH_COLUMN most = fmax(most, A(x[col]));
    most = lanes_max(most, blockDim.x);
    EACH_COLUMN sum += exp(A(x[col]) - most);
  }
  sum = lanes_sum(sum, blockDim.x);
  EACH_COLUMN {
    const A logged = A(x[col]) - (most + log(sum));
    out[blockIdx.x * cols + col] = T(logarithm ? logged : exp(A(x[col]) - most) * (1 / sum));
  }
}

template <class T>
__global__ void layer_norm(const T* x, const T* weight, const T* bias, T* out, int cols,
                           bool welford) {
  using A = wide_t<T>;
  x += blockIdx.x * cols;
  A mean = 0, squares = 0;
  if (welford) {
    A count = 0, own = 0;
    EACH_COLUMN {
      const A delta = A(x[col]) - own;
      own += delta / ++count;
      squares += delta * (A(x[col]) - own);
    }
    mean = lanes_sum(own * count, blockDim.x) / cols;
    squares += count * (own - mean) * (own - mean);
  } else {
    EACH_COLUMN mean += A(x[col]);
    mean = lanes_sum(mean, blockDim.x) * (A(1) / cols);
    EACH_COLUMN squares += (A(x[col]) - mean) * (A(x[col]) - mean);
  }
  const A scale = rsqrt(lanes_sum(squares, blockDim.x) / cols + A(1e-5));
  EACH_COLUMN {
    const A normal = welford ? fma(A(x[col]), scale, -mean * scale) : (A(x[col]) - mean) * scale;
    out[blockIdx.x * cols + col] = T(normal * A(weight[col]) + A(bias[col]));
  }
}

// With the normalised value rounded before it is weighted, as Llama's is.
template <class T>
__global__ void rms_norm(const T* x, const T* weight, T* out, int cols) {
  using A = wide_t<T>;
  x += blockIdx.x * cols;
  A squares = 0;
  EACH_COLUMN squares += A(x[col]) * A(x[col]);
  const A scale = rsqrt(lanes_sum(squares, blockDim.x) / cols + A(1e-6));
  EACH_COLUMN out[blockIdx.x * cols + col] = T(A(T(A(x[col]) * scale)) * A(weight[col]));
}

template <class T>
__global__ void matmul(const T* a, const T* b, T* out, int cols, int n) {
  wide_t<T> sum = 0;
  const int i = blockIdx.x / n, j = blockIdx.x % n;
  EACH_COLUMN sum += wide_t<T>(a[i * cols + col]) * wide_t<T>(b[col * n + j]);
  sum = lanes_sum(sum, blockDim.x);
  if (threadIdx.x == 0) out[blockIdx.x] = T(sum);
}

template <class T>
__global__ void matmul_split_by_atomics(const T* a, const T* b, wide_t<T>* sums, int cols, int n) {
  wide_t<T> sum = 0;
  const int i = blockIdx.x / n, j = blockIdx.x % n;
  EACH_COLUMN sum += wide_t<T>(a[i * cols + col]) * wide_t<T>(b[col * n + j]);
  atomicAdd(&sums[blockIdx.x], sum);
}

template <class T>
__global__ void cumsum(const T* x, T* out, int cols) {
  wide_t<T> carried = 0;
  for (int start = 0; start < cols; start += blockDim.x) {
    const int col = start + threadIdx.x;
    wide_t<T> sum = col < cols ? wide_t<T>(x[blockIdx.x * cols + col]) : 0;
    for (int by = 1; by < blockDim.x; by *= 2) {
      const wide_t<T> before = __shfl_up_sync(~0u, sum, by);
      if (threadIdx.x >= by) sum += before;
    }
    sum += carried;
    if (col < cols) out[blockIdx.x * cols + col] = T(sum);
    carried = blockDim.x == 1 ? sum : __shfl_sync(~0u, sum, 31);
  }
}

// The textbook formulas, each of which cancels somewhere.
template <class T>
__global__ void activation(const T* x, T* out, int cols, int which) {
  using A = wide_t<T>;
  EACH_COLUMN {
    const A v = A(x[col]);
    const A gelu = v / 2 * (1 + erf(v * A(0.70710678118654752)));
    const A softplus = fmax(v, A(0)) + log(1 + exp(-fabs(v)));
    const A elu = v > 0 ? v : exp(v) - 1;
    const A tanh = 1 - 2 / (exp(2 * v) + 1);
    out[col] = T(which == 0 ? gelu : which == 1 ? softplus : which == 2 ? elu : tanh);
  }
}

template <class T>
__global__ void argmax_of_product(const T* x, const T* weight, long long* out, int cols) {
  using A = wide_t<T>;
  x += blockIdx.x * cols;
  int best = 0;
  EACH_COLUMN best = A(x[col]) * A(weight[col]) > A(x[best]) * A(weight[best]) ? col : best;
  out[blockIdx.x] = best;
}

template <class T>
__global__ void quantise(const T* x, signed char* out, bool* clipped, int cols) {
  EACH_COLUMN {
    const wide_t<T> level = wide_t<T>(x[col]) * (1 / wide_t<T>(0.4));
    out[col] = (signed char)fmin(fmax(rint(level), wide_t<T>(-127)), wide_t<T>(127));
    clipped[col] = fabs(level) > 127;
  }
}

template <class T>
__global__ void rotary(const T* x, const int* position, T* out, int cols) {
  using A = wide_t<T>;
  EACH_COLUMN {
    const int at = 2 * (blockIdx.x * cols + col);
    const A angle = position[blockIdx.x] * pow(A(10000), -A(col) / cols);
    out[at] = T(A(x[at]) * cos(angle) - A(x[at + 1]) * sin(angle));
    out[at + 1] = T(A(x[at]) * sin(angle) + A(x[at + 1]) * cos(angle));
  }
}

template <class T>
__global__ void histogram(const T* x, int* counts, int cols, int bins) {
  using A = wide_t<T>;
  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) counts[bin] = 0;
  __syncthreads();
  EACH_COLUMN atomicAdd(&counts[min(int((A(x[col]) + 100) * (bins / A(200))), bins - 1)], 1);
}

// T is the type of a real or an imaginary part.
template <class T>
__global__ void complex_dot(const T* a, const T* b, T* out, int cols) {
  T real = 0, imaginary = 0;
  EACH_COLUMN {
    const long long at = 2LL * (blockIdx.x * cols + col);
    real += a[at] * b[at] - a[at + 1] * b[at + 1];
    imaginary += a[at] * b[at + 1] + a[at + 1] * b[at];
  }
  real = lanes_sum(real, blockDim.x);
  imaginary = lanes_sum(imaginary, blockDim.x);
  if (threadIdx.x == 0) out[2 * blockIdx.x] = real, out[2 * blockIdx.x + 1] = imaginary;
}
