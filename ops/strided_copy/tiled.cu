// The copy that reorders: a block stages one tile of x in shared memory, and gathers out from that.
// Both sides move in aligned chunks, whatever their own alignment. tiled_plan.cuh has the terms.
#include "../include/cache.cuh"
#include "../include/word.cuh"
#include "tiled_plan.cuh"

extern __shared__ __align__(128) char shared[];

// Where a tile lies, and which part of it this block writes.
struct Tile {
  Offsets<uint64> at;
  uint32 first_row, first_byte;
  bool has_head, has_tail;  // whether its rows' loose ends are this block's
};

__device__ __forceinline__ Tile locate_tile(const Grid& grid) {
  Tile tile = {grid.start, 0, 0, true, true};
  uint32 index = blockIdx.x;
  for (const Cut& cut : grid.cuts) {
    if (cut.tiles.divisor == 1) break;
    const auto [quotient, remainder] = cut.tiles.divide(index);
    const bool last = remainder == cut.tiles.divisor - 1;
    tile.at.from += remainder * cut.step.from;
    tile.at.to += remainder * cut.step.to;
    if (last) {
      tile.at.from -= cut.back.from;
      tile.at.to -= cut.back.to;
      tile.first_row += cut.skipped_rows;
      tile.first_byte += cut.skipped_bytes;
    }
    if (cut.seamless) {
      tile.has_head = remainder == 0;
      tile.has_tail = last;
    }
    index = quotient;
  }
#pragma unroll 1
  for (uint32 a = 0; a < static_cast<uint32>(grid.outer_rank); ++a) {
    const auto [quotient, remainder] = grid.outer[a].extent.divide(index);
    tile.at.from += remainder * grid.outer[a].stride.from;
    tile.at.to += remainder * grid.outer[a].stride.to;
    index = quotient;
  }
  return tile;
}

// Permutes the chunks of each 128 bytes, so that a gather down a column meets every bank.
// An address has 16 bits, so this can take a pair of them.
__device__ __forceinline__ uint32 swizzle(const Tiled& plan, uint32 address) {
  return address ^ (address >> plan.load.swizzle_shift & plan.load.swizzle_mask);
}

template <typename T, bool Swizzled = true>
__device__ __forceinline__ T& staged(const Tiled& plan, uint32 address) {
  return *reinterpret_cast<T*>(shared + (Swizzled ? swizzle(plan, address) : address));
}

__device__ __forceinline__ uint32 low_bits(const char* address) {
  return reinterpret_cast<uint64>(address);
}

// The rest of a line is worth fetching only if some other tile will want it.
__device__ __forceinline__ void start_loading(uint32 to, const char* from, bool whole_line) {
  to += __cvta_generic_to_shared(shared);
  if (whole_line) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(from)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  }
}

// The tile's lowest byte goes from `x` to `stage`, and each byte keeps its place within its sector.
__device__ __forceinline__ void load_chunks(const Tiled& plan, const char* x, uint32 stage) {
  const Sweep& sweep = plan.load.sweep;
  const Sweep::Start start = sweep.start();
#pragma unroll 1
  for (uint32 window = start.row; window < sweep.rows; window += sweep.row_step.divisor) {
    const Offsets<uint32> at = plan.load.windows.locate(window);
    const uint32 to = stage + at.to;
#pragma unroll 1
    for (int i = start.column * kChunk - to % kSector; i < as_signed(plan.load.window_bytes);
         i += sweep.column_step * kChunk) {
      const uint32 from = at.from + i;
      if (i <= -kChunk || from >= plan.load.chunk_starts) continue;
      start_loading(swizzle(plan, to + i), x + from, plan.load.x_is_dense);
    }
  }
}

// A chunk that crosses an end of the tile's span comes byte by byte. Windows lie more than two
// chunks apart, so it can only be the first window's first or the last window's last.
__device__ __forceinline__ void load_ends(const Tiled& plan, const char* x, uint32 stage) {
  const uint32 i = (blockDim.x - 1 - threadIdx.x) / 2;  // the first warps are busy with the tables
  if (i >= min(plan.load.window_bytes, kChunk)) return;
  const bool first = threadIdx.x % 2;
  const uint32 from = first ? i : plan.load.last_byte.from - i;
  const uint32 to = stage + (first ? i : plan.load.last_byte.to - i);
  if (from - to % kChunk >= plan.load.chunk_starts) staged<char>(plan, to) = x[from];
}

// Where each row starts, in the stage and in out.
__device__ __forceinline__ uint2* row_table(const Tiled& plan) {
  return reinterpret_cast<uint2*>(shared + plan.store.row_table);
}

// The offsets in the stage of this column and of the next Words - 1. Each chunk's worth of columns
// has a line of the table, followed by a copy of the next line. The odd pitch spreads the banks.
template <int Words>
__device__ __forceinline__ uint32* pattern_at(const Tiled& plan, uint32 column) {
  return reinterpret_cast<uint32*>(shared + plan.store.column_table) + column +
         (column / Words + 1) * (Words + 1);
}

// How many columns share an entry of their table. The second of a pair is in the high half.
template <int Bytes>
constexpr int kPaired = Bytes < 4 ? 2 : 1;

template <int Bytes>
__device__ __forceinline__ void fill_tables(const Tiled& plan, uint32 stage) {
  constexpr int kWords = kChunk / Bytes;
#pragma unroll 1
  for (uint32 row = threadIdx.x; row < plan.store.loose.rows; row += blockDim.x) {
    const Offsets<uint32> at = plan.store.rows.locate(row);
    row_table(plan)[row] = {stage + plan.store.first_word + at.from, at.to};
  }
#pragma unroll 1
  for (uint32 i = threadIdx.x; i < plan.store.period.divisor + kWords - 1; i += blockDim.x) {
    uint32 columns[] = {i, i + 1};
    Offsets<uint32> at[2];
    plan.store.columns.locate(columns, at);
    uint32* entry = pattern_at<kWords>(plan, i);
    entry[0] = entry[-kWords - 1] = at[0].from + (kPaired<Bytes> == 2 ? at[1].from << 16 : 0);
  }
}

// Sixteen neighbouring bytes of the stage, from the five aligned words that they touch.
__device__ __forceinline__ uint4 read_in_order(const Tiled& plan, uint32 address) {
  uint32 words[5];
  for (int i = 0; i < 5; ++i) {
    words[i] = staged<uint32, false>(plan, (address + min(4 * i, kChunk - 1)) & ~3);
  }
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * address);
  return {words[0], words[1], words[2], words[3]};
}

// A chunk from its words. Where each came packed with others, this takes the one at `position`.
template <int Bytes, typename Read>
__device__ __forceinline__ uint4 assemble(const Read (&words)[kChunk / Bytes], int position) {
  union {
    Word<Bytes> words[kChunk / Bytes];
    uint32 quarters[4];
    uint4 whole;
  } chunk;
  if constexpr (sizeof(Read) == Bytes) {
    for (int k = 0; k < kChunk / Bytes; ++k) chunk.words[k] = words[k];
  } else {
    const uint32 halves = position % 2 ? 0x7632 : 0x5410;
    const uint32 bytes = position / 2 ? 0x7362 : 0x5140;
    for (int q = 0; q < 4; ++q) {
      const uint32* four = words + q * 4 / Bytes;
      const uint32 low = Bytes == 2 ? four[0] : __byte_perm(four[0], four[1], bytes);
      const uint32 high = Bytes == 2 ? four[1] : __byte_perm(four[2], four[3], bytes);
      chunk.quarters[q] = __byte_perm(low, high, halves);
    }
  }
  return chunk.whole;
}

// The words at `from` plus each offset of a pattern.
template <int Bytes, bool Swizzled, typename Read, int Words>
__device__ __forceinline__ void gather(const Tiled& plan, uint32 from,
                                       const uint32 (&pattern)[Words], Read (&words)[Words]) {
  for (int k = 0; k < Words; k += kPaired<Bytes>) {
    if constexpr (kPaired<Bytes> == 2) {
      const uint32 sums = from * 0x10001 + pattern[k];
      const uint32 pair = Swizzled ? swizzle(plan, sums) : sums;
      words[k] = staged<Read, false>(plan, pair & 0xffff);
      words[k + 1] = staged<Read, false>(plan, pair >> 16);
    } else {
      words[k] = staged<Read>(plan, from + pattern[k]);
    }
  }
}

// Stores the whole granules of each row. A sector that is written in two parts costs more.
template <int Bytes, Gather How>
__device__ __forceinline__ void store_chunks(const Tiled& plan, const Tile& tile, char* out) {
  constexpr int kWords = kChunk / Bytes;
  constexpr int kRows = How == Gather::kPacked ? 4 / Bytes : 1;
  const Sweep& sweep = plan.store.chunks;
  const Sweep::Start start = sweep.start();
  const uint32 starts_below = tile.has_tail ? plan.store.granule_starts : plan.store.seam;
  // Lanes eight apart would meet in one bank, so they take a chunk's quarters in different orders.
  const uint32 twist = How == Gather::kTwisted ? threadIdx.x / 8 % 4 : 0;
  uint32 pattern[kWords];
  uint32 pattern_phase = ~0u;
#pragma unroll 1
  for (uint32 row = tile.first_row / kRows + start.row; row < sweep.rows;
       row += sweep.row_step.divisor) {
    const uint2 at = row_table(plan)[row * kRows];
    char* to = out + at.y;
    const uint32 begin =
        tile.first_byte + (-(low_bits(to) + tile.first_byte) & plan.store.granule_mask);
    const uint32 end = starts_below + (-(low_bits(to) + starts_below) & plan.store.granule_mask);
#pragma unroll 1
    for (uint32 i = begin + start.column * kChunk; i < end; i += sweep.column_step * kChunk) {
      Word<Bytes * kRows> words[kWords];
      if constexpr (How == Gather::kInOrder) {
        store(to + i, read_in_order(plan, at.x + i), plan.store.is_streamed);
        continue;
      } else if constexpr (How == Gather::kRepeated) {
        for (auto& word : words) word = staged<Word<Bytes>>(plan, at.x);
      } else {
        const auto [repeats, phase] = plan.store.period.divide(i / Bytes);
        if (phase != pattern_phase) {
          pattern_phase = phase;
          const uint32* offsets = pattern_at<kWords>(plan, phase);
          constexpr int kQuarter = (kWords + 3) / 4;
          for (int k = 0; k < kWords; k += kPaired<Bytes>) {
            pattern[k] = offsets[(k / kQuarter ^ twist) * kQuarter + k % kQuarter];
          }
        }
        constexpr bool kSwizzled = How == Gather::kScattered || How == Gather::kPacked;
        gather<Bytes, kSwizzled>(plan, at.x + repeats * plan.store.period_stride, pattern, words);
      }
      for (int r = 0; r < kRows; ++r) {
        uint4 chunk = assemble<Bytes>(words, r);
        if (twist & 1) chunk = {chunk.y, chunk.x, chunk.w, chunk.z};
        if (twist & 2) chunk = {chunk.z, chunk.w, chunk.x, chunk.y};
        store(to + (i + r * plan.store.pack_stride), chunk, plan.store.is_streamed);
      }
    }
  }
}

// Words of four bytes or more are few enough to the chunk that one way serves.
template <int Bytes, bool Packed>
__device__ __forceinline__ void gather_chunks(const Tiled& plan, const Tile& tile, char* out) {
  if constexpr (Packed) {
    return store_chunks<Bytes, Gather::kPacked>(plan, tile, out);
  } else if constexpr (Bytes < 4) {
    if (plan.store.gather == Gather::kUnswizzled) {
      return store_chunks<Bytes, Gather::kUnswizzled>(plan, tile, out);
    } else if (plan.store.gather == Gather::kTwisted) {
      return store_chunks<Bytes, Gather::kTwisted>(plan, tile, out);
    } else if (plan.store.gather == Gather::kInOrder) {
      return store_chunks<Bytes, Gather::kInOrder>(plan, tile, out);
    } else if (plan.store.gather == Gather::kRepeated) {
      return store_chunks<Bytes, Gather::kRepeated>(plan, tile, out);
    }
  }
  store_chunks<Bytes, Gather::kScattered>(plan, tile, out);
}

// Stores what is left, word by word: the ends of misaligned rows, or all of a row with gaps.
template <int Bytes>
__device__ __forceinline__ void store_loose_words(const Tiled& plan, const Tile& tile, char* out) {
  const Sweep& sweep = plan.store.loose;
  const Sweep::Start start = sweep.start();
#pragma unroll 1
  for (uint32 i = start.column; i < sweep.columns; i += sweep.column_step) {
    const bool in_head = i < sweep.columns / 2;
    if (!(in_head ? tile.has_head : tile.has_tail)) continue;
    const Offsets<uint32> across =
        plan.store.columns.locate(in_head ? i : i + plan.store.inner_words);
#pragma unroll 1
    for (uint32 row = tile.first_row + start.row; row < sweep.rows; row += sweep.row_step.divisor) {
      const uint2 at = row_table(plan)[row];
      char* to = out + (at.y + across.to);
      const uint32 granule_start = across.to - (low_bits(to) & plan.store.granule_mask);
      if (granule_start < plan.store.granule_starts) continue;
      if (plan.store.is_prefetched) prefetch(to);
      *reinterpret_cast<Word<Bytes>*>(to) = staged<Word<Bytes>>(plan, at.x + across.from);
    }
  }
}

// Packing takes many registers, so it has a kernel of its own.
template <int Bytes, bool Packed>
__global__ void copy_tiled(const char* x, char* out, const __grid_constant__ Tiled plan) {
  const Tile tile = locate_tile(plan.grid);
  x += as_signed(tile.at.from);
  out += as_signed(tile.at.to);
  const uint32 stage = low_bits(x) % kSector;
  load_chunks(plan, x, stage);
  fill_tables<Bytes>(plan, stage);
  load_ends(plan, x, stage);
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  if (plan.store.chunks.columns) gather_chunks<Bytes, Packed>(plan, tile, out);
  if (plan.store.loose.columns && (tile.has_head || tile.has_tail)) {
    store_loose_words<Bytes>(plan, tile, out);
  }
}
