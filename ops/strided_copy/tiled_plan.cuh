// What tiled.cu is told about a copy. tiled.py plans it.
//
// A block moves one tile: a box of the copy's axes. On x's side a tile is a set of windows, ranges
// of bytes that may hold short gaps. Their image in shared memory is the stage. On out's side it is
// a set of rows. Offsets and strides are in bytes: 64 bits to find a tile, and 32 bits inside it.
#pragma once

#include "axes.cuh"

// How a block's threads share a table of rows and columns.
struct Sweep {
  struct Start {
    uint32 row, column;
  };

  uint32 rows, columns;
  Divider<uint32> lanes;  // neighbouring threads on one row
  Divider<uint32> row_step;
  uint32 column_step;

  // A thread that is left over starts past the last row.
  __device__ __forceinline__ Start start() const {
    const auto [group, lane] = lanes.divide(threadIdx.x);
    const auto [segment, row] = row_step.divide(group);
    const uint32 column = segment * lanes.divisor + lane;
    return {column < column_step ? row : rows, column};
  }
};

// An axis that is cut into tiles. The last one steps back to fit, so that all have one shape, and
// skips what its neighbour has written.
struct Cut {
  Offsets<uint64> step, back;
  Divider<uint32> tiles;
  uint32 skipped_rows, skipped_bytes;
  uint32 seamless;  // rows run on into the next tile, and each sector belongs to one of the two
};

// How the stage holds the words of one chunk of out.
enum class Gather : uint32 {
  kScattered,
  kUnswizzled,  // scattered, where the banks are spread without a swizzle
  kTwisted,     // unswizzled, where a warp works along one row
  kPacked,      // scattered, with the next rows' words beside them: four bytes serve several rows
  kInOrder,     // side by side
  kRepeated,    // all one word
};

// How x comes into the stage. staging.py packs it.
struct Loading {
  uint32 swizzle_shift, swizzle_mask;
  uint32 window_bytes;
  uint32 x_is_dense;
  uint32 chunk_starts;        // a chunk inside the tile's span starts within this many bytes
  Offsets<uint32> last_byte;  // of the last window, in x and in the stage
  Sweep sweep;                // windows by chunks
  Axes<uint32, 8> windows;    // from x to the stage
};

// How out comes from the stage. stores.py packs it.
struct Storing {
  uint32 first_word;               // how far the tile's first word lies above its lowest byte
  uint32 row_table, column_table;  // where they lie in shared memory, after the stage

  Gather gather;
  uint32 is_streamed, is_prefetched;  // see cache.cuh
  uint32 pack_stride;                 // in out, between rows that are gathered together
  Divider<uint32> period;             // a row's pattern in the stage repeats after this many words,
  uint32 period_stride;               // this much further on

  uint32 granule_mask;    // a granule is the aligned chunks that are stored all or not at all
  uint32 granule_starts;  // a whole one starts within this many bytes of its row's start
  uint32 seam;            // where the next tile's row starts, if it is seamless
  uint32 inner_words;     // those between the loose ends of a row

  Sweep chunks;                   // rows by chunks
  Sweep loose;                    // rows by the words that may lie in no whole granule
  Axes<uint32, 8> rows, columns;  // from the stage to out
};

// Which tile a block takes. grid.py packs it.
struct Grid {
  Offsets<uint64> start;  // the lowest bytes of the first tile
  uint64 outer_rank;
  Cut cuts[3];
  struct {  // the axes of which a tile takes one index
    Offsets<uint64> stride;
    Divider<uint32> extent;
  } outer[20];
};

struct Tiled {
  Grid grid;
  Loading load;
  Storing store;
};
