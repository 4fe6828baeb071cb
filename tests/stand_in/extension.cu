// An extension with light headers, which build in a fraction of the time of torch/extension.h.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void twice_kernel(const float* x, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * x[i];  // the work
}

__global__ void reverse_kernel(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = x[n - 1 - i];  // the race
}

at::Tensor twice(const at::Tensor& given, std::string fault) {
  TORCH_CHECK(given.is_cuda());
  const c10::cuda::CUDAGuard guard(given.device());
  at::Tensor x = fault == "strides" ? given : given.contiguous();
  at::Tensor out = at::empty_like(x, at::MemoryFormat::Contiguous);
  int n = x.numel(), blocks = (n + 31) / 32;
  if (n == 0 && fault != "empty grid") return out;
  if (fault == "two devices") x = x.add(x.cpu());
  if (fault == "no copy") x = at::empty_like(out);
  static int last_n;
  if (fault == "memory" && std::exchange(last_n, n) > n) x = x.neg();
  if (fault == "host access" && n > 4) x.data_ptr<float>()[0] += 1;
  cudaStream_t stream = fault == "stream" ? nullptr : c10::cuda::getCurrentCUDAStream().stream();
  if (fault == "own stream") stream = c10::cuda::getStreamFromPool();
  twice_kernel<<<blocks, 32, 0, stream>>>(x.data_ptr<float>(), out.data_ptr<float>(),
                                          n + (fault == "overrun"));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  for (int times = fault == "race" ? 2 : 0; times--;)
    reverse_kernel<<<blocks, 32, 0, stream>>>(out.data_ptr<float>(), n);
  return out;
}

TORCH_LIBRARY(stand_in_extension, library) { library.def("twice(Tensor x, str fault) -> Tensor"); }

TORCH_LIBRARY_IMPL(stand_in_extension, CUDA, library) { library.impl("twice", twice); }
