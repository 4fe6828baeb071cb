// The copy of long misaligned runs into an out that has no gaps. A thread stores one aligned chunk,
// which it shifts together from the aligned chunks of one run of x, or of two.
#include "axes.cuh"

constexpr int kThreads = 256;

struct Runs {
  uint32 bytes;   // of out
  uint32 phase;   // of out, within its sector
  uint32 inside;  // how many starts in x are more than a chunk from both ends of its span
  Divider<uint32> run;
  Axes<uint32, 8> axes;  // from a run's number to its start
};

// Sixteen bytes at any address, of which those from `first` to `last` - 1 are wanted.
struct Misaligned {
  uint4 low = {}, high = {};
  uint32 shift;

  __device__ __forceinline__ Misaligned(const char* from, uint32 first, uint32 last) {
    shift = reinterpret_cast<uint64>(from) % kChunk;
    const uint4* aligned = reinterpret_cast<const uint4*>(from - shift);
    if (first < last && shift + first < kChunk) low = aligned[0];
    if (first < last && shift + last > kChunk) high = aligned[1];
  }

  __device__ __forceinline__ void get(uint32 (&quarters)[4]) const {
    uint32 words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
    for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
    for (int i = 0; i < 4; ++i) quarters[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
  }
};

__global__ void __launch_bounds__(kThreads, 8)
    copy_runs(const char* x, char* out, const __grid_constant__ Runs plan) {
  const uint32 end = (blockIdx.x * kThreads + threadIdx.x + 1) * kChunk;  // from out's first sector
  const uint32 to = max(end - kChunk, plan.phase) - plan.phase;
  const int count = min(as_signed(end - plan.phase - to), as_signed(plan.bytes - to));
  const auto [run, byte] = plan.run.divide(to);
  uint32 runs[] = {run, run + 1};
  Offsets<uint32> starts[2];
  plan.axes.locate(runs, starts);
  const uint32 split = min(plan.run.divisor - byte, kChunk);  // where the next run begins
  const uint32 own = starts[0].from + byte, next = split < kChunk ? starts[1].from - split : own;
  if (count < kChunk || max(own - kChunk, next - kChunk) >= plan.inside) {
    // The last block comes this way, so the whole copy would wait for loads that went in turn.
    char bytes[kChunk];
    for (int i = 0; i < kChunk; ++i) {
      if (i < count) bytes[i] = x[(i < split ? own : next) + i];
    }
    for (int i = 0; i < kChunk; ++i) {
      if (i < count) out[to + i] = bytes[i];
    }
    return;
  }
  const Misaligned head(x + own, 0, split), tail(x + next, split, kChunk);
  uint32 chunk[4], rest[4];
  head.get(chunk);
  if (split < kChunk) {
    tail.get(rest);
    for (int q = 0; q < 4; ++q) {
      const uint32 mask = __funnelshift_lc(~0u, 0, max(8 * int(split) - 32 * q, 0));
      chunk[q] = (chunk[q] & mask) | (rest[q] & ~mask);
    }
  }
  *reinterpret_cast<uint4*>(out + to) = {chunk[0], chunk[1], chunk[2], chunk[3]};
}
