// libcu++'s pipeline, which is built on mbarriers and cp.async.
#include <cooperative_groups.h>

#include <cuda/pipeline>

#include "common.cuh"

namespace cg = cooperative_groups;

constexpr int STAGES = 2, WIDTH = 32, STEPS = 8;

// The first warp produces, and the second consumes.
KERNEL copies_in_stages(const int* x, int* out, int faulty) {
  __shared__ __align__(16) int stages[STAGES][WIDTH];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, STAGES> state;
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state, WIDTH);
  int lane = threadIdx.x % WIDTH;
  for (int step = 0; step < STEPS; ++step) {
    int* stage = stages[step % STAGES];
    if (threadIdx.x < WIDTH) {
      pipeline.producer_acquire();
      cuda::memcpy_async(cg::tiled_partition<WIDTH>(block), stage, x + step * WIDTH,
                         cuda::aligned_size_t<16>(sizeof(stages[0])), pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      if (faulty) pipeline.consumer_release();
      out[step * WIDTH + lane] = stage[lane];
      if (!faulty) pipeline.consumer_release();
    }
  }
}
