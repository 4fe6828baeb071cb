// Kernels that are right only if Index is wide enough.

template <typename Index>
__global__ void pick_logits(const float* logits, const int* labels, float* out, int vocabulary) {
  const Index token = blockIdx.x;
  out[token] = logits[token * vocabulary + labels[token]];
}

// Only the table's values, and no block's number, lead far into the cache.
template <typename Index>
__global__ void gather_pages(const char* cache, const int* table, char* out) {
  const Index page = table[blockIdx.x];
  out[blockIdx.x * 64LL + threadIdx.x] = cache[Index(page * 64 + threadIdx.x)];
}

// The wrapped index reaches the address through a quotient and a remainder.
template <typename Index>
__global__ void copy_rows(const char* x, char* out, long long pitch, long long count) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i / 48 * pitch + i % 48] = x[i / 48 * pitch + i % 48];
}

template <typename Index>
__global__ void copy_in_a_loop(const char* x, char* out, long long count) {
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    out[i] = x[i];
  }
}

// Right: the hash wraps on purpose. Unwrapped, that of key 256 would lie just past 2^32.
__global__ void look_up(const char* table, char* out, long long slots) {
  const unsigned hash = threadIdx.x * 16777619u;
  out[threadIdx.x] = table[hash % slots] + table[hash % 1000 % slots];
}

// A block for each head, along the grid's x or its y.
__global__ void first_of_each_head(const float* state, float* out) {
  const long long head = blockIdx.x + blockIdx.y;
  out[head] = state[head * 4096];
}
