// What the runtime shares with Python and with translated code. abi.py reads this file, so every
// field is a u32 or eight bytes wide, and every constant is a plain number.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

// A generic address is a region's number above an offset. A buffer starts in the middle of its
// region. Shared, local and constant memory are a region each, cut likewise into one slot an array.
enum Constant : u64 {
  REGION_BITS = 44,
  SLOT_BITS = 22,
  SLOTS = 1024,
  SHARED_REGION = 1,
  LOCAL_REGION = 2,
  CONSTANT_REGION = 3,
  FUNCTION_REGION = 4,
  FIRST_HOST_REGION = 5,  // where Linux puts the host's heap and mappings
  FIRST_VARIABLE_REGION = 16,
  FIRST_BUFFER_REGION = 8192,
  FIRST_HEAP_REGION = 73728,
  END_REGION = 139264,
  CLUSTER_SLOTS = 32,  // another block's shared arrays lie this many slots on, times its rank + 1
  MAX_CLUSTER_BLOCKS = 16,
  SITE_BITS = 19,
  WORK_PER_THREAD = 16,
  WORK_PER_SLICE = 2097152,       // between visits to Python, which is where Ctrl-C is seen
  MAX_RESIDENT_THREADS = 270336,  // what the largest GPUs hold at once
  MAX_BUFFERS = 65536,
  MAX_HAZARDS = 4096,
  MAX_STATE_GIB = 12,
  MAX_WGMMA_GROUPS = 8,  // that a wait can tell apart
  FIRST_RESULT = 4,      // in Registers::exchange
  FIRST_SHUFFLED = 1,    // likewise
  MOST_SHUFFLED_WORDS = 16,
  TILE_BYTES = 65536,  // for each warp's matrix operands and results
};

// The first two are weak, in PTX's terms. UNCACHED is a read that passes the L1 cache by, or a
// copy's write. FLAG is a plain store straight after a fence, which is how old code raises a flag.
enum Strength : u64 { PLAIN, UNCACHED, FLAG, VOLATILE, BLOCK_ATOMIC, CLUSTER_ATOMIC, ATOMIC };

// An access's mode is its strength, plus any of these.
enum Trait : u64 {
  UPDATE = 8,            // the read of an atomic read-modify-write
  READ_ONLY = 16,        // ld.global.nc
  CARRIES_DATA = 32,     // a volatile read whose value nothing tests
  MAY_LOCK = 64,         // an exchange or a compare-and-swap whose result is tested
  MAY_BE_WIDENED = 128,  // as libcu++ widens an atomic of one or two bytes to its word
  IN_LIBRARY = 256,      // a plain store in one of NVIDIA's headers
};

enum Scope : u64 { BLOCK_SCOPE, CLUSTER_SCOPE, DEVICE_SCOPE };

// How a launch or a copy used a byte. Of several uses, the one that is listed last counts.
enum Use : u64 { UNUSED, READ, ATOMICALLY, WRITTEN };

enum BarrierMode : u64 { ALIGNED, UNALIGNED, ARRIVE };

enum Collective : u64 {
  SYNC,
  SHUFFLE_UP,
  SHUFFLE_DOWN,
  SHUFFLE_BFLY,
  SHUFFLE_IDX,
  BALLOT,
  MATCH,
  REDUCE_ADD,
  REDUCE_MIN,
  REDUCE_MAX,
  REDUCE_AND,
  REDUCE_OR,
  REDUCE_XOR,
  MATRICES,
};

enum Element : u64 { F16, BF16, TF32, F32, F64, S8, U8, S32, E4M3, E5M2 };

// Of a wgmma.
enum ProductFlag : u64 {
  A_IN_REGISTERS = 1,
  A_TRANSPOSED = 2,
  B_TRANSPOSED = 4,
  NEGATED = 8,
  SATURATED = 16,
};

enum MatrixKind : u64 {
  NO_MORE_STEPS,
  LOAD_MATRICES,
  STORE_MATRICES,
  TRANSPOSE,
  MULTIPLY,
  CHECK_FRAGMENT,
};

// A matrix instruction, or part of one. Its operands and its result are offsets of tiles.
struct MatrixStep {
  u64 kind;
  u64 count;  // of matrices, of bands of 8 rows in a product, or of bytes in an alignment
  u64 transposed;
  u64 chunks;
  u64 chunk_depth;
  u64 saturates;
  u64 a_type;
  u64 b_type;
  u64 c_type;
  u64 d_type;
  u64 a[8];
  u64 b[4];
  u64 c[2];  // or the addresses of rows
  u64 d;
};

// What made an access: a thread itself, or work that it started.
enum Actor : u64 { THREAD, COPY, BULK_COPY, TENSOR_COPY, ASYNC_STORE, WGMMA };

// What a proxy fence orders a thread's writes before.
enum Proxy : u64 { ASYNC_SHARED, ASYNC_GLOBAL, TENSOR_MAP_RELEASE, TENSOR_MAP_ACQUIRE };

// What a copy does with the value that is already at its destination.
enum Reduction : u64 { REPLACE, ADD, MIN, MAX, INC, DEC, AND, OR, XOR };

// A tensor map's type of element, numbered as tensormap.replace does.
enum MapType : u64 {
  MAP_U8,
  MAP_U16,
  MAP_U32,
  MAP_S32,
  MAP_U64,
  MAP_S64,
  MAP_F16,
  MAP_F32,
  MAP_F32_FTZ,
  MAP_F64,
  MAP_BF16,
  MAP_TF32,
  MAP_TF32_FTZ,
};

// Why control came back to Python, or what a hazard is.
enum Event : u64 {
  FINISHED,
  PAUSED,
  PRINT,
  UNMAPPED,
  OUT_OF_MEMORY,
  TOO_MANY_HAZARDS,
  MISALIGNED,
  STRAY_READ,
  STRAY_WRITE,
  READ_ONLY_WRITE,
  WRITE_RACE,
  SAME_WRITE_RACE,
  SCOPE_RACE,
  COPY_OVERWRITTEN,
  DIVERGED,
  DEADLOCK,
  BAD_BARRIER,
  UNEVEN_BARRIER,
  OUTSIDE_MASK,
  UNMET_MASK,
  PARTIAL_WARP,
  UNEVEN_FRAGMENT,
  MISALIGNED_FRAGMENT,
  HANG,
  CYCLE,
  TRAP,
  NOT_COOPERATIVE,
  ASSERTION,
  STACK_OVERFLOW,
  BAD_CALL,
  INDEX_OVERFLOW,
  GAP_READ,
  BLANK_READ,
  RACING_READ,
  UNACQUIRED_READ,
  READ_ONLY_RACE,
  IDLE_LANE_READ,
  RESULT_IN_FLIGHT,
  FACTOR_IN_FLIGHT,
  NEVER_FENCED,
  UNFENCED_OPERAND,
  UNEVEN_WARPGROUP,
  PARTIAL_WARPGROUP,
  UNFENCED_PROXY,
  UNRELEASED_TENSOR_MAP,
  UNACQUIRED_TENSOR_MAP,
  UNSET_MBARRIER,
  EARLY_MBARRIER,
  FOREIGN_MBARRIER,
  BAD_MBARRIER_COUNT,
  SURPLUS_ARRIVAL,
  SURPLUS_BYTES,
  MISSING_BYTES,
  MISSING_ARRIVALS,
  CLUSTER_DEADLOCK,
  BLOCK_UNSTARTED,
  BLOCK_GONE,
  BAD_COPY_SIZE,
  MISALIGNED_COPY,
  MISPLACED_TENSOR_MAP,
  BAD_TENSOR_MAP,
  NEGATIVE_CORNER,
  INTERLEAVED_MAP,
};

// A shared or constant array, or a parameter.
struct Array {
  u64 size;
  // In the table of symbols, the arguments or a block's shared memory. A shared array starts as far
  // past the middle of its slot, so the low 18 bits of an address are its place in the block.
  u64 offset;
};

// Where a __device__ or __constant__ variable is.
struct Symbol {
  u64 address;
  const u8* host;
};

struct Kernel {
  void* entry;
  u64 serial;
  u64 stack_bytes;
  u64 shared_count;
  const Array* constants;  // the parameters come first
  u64 constant_count;
  u64 parameter_count;
  u64 has_fences;
  u64 stores_replicas;  // see Program
};

struct Launch {
  const Kernel* kernel;
  Array* shared;  // the first stands for the dynamic array
  const Symbol* symbols;
  u64 grid_workspace;  // 0 unless the launch is cooperative
  u64* counters;
  u64 number;  // from 1 in each case
  u64 nctaid[3];
  u64 ntid[3];
  u64 cluster_nctaid[3];
  u64 is_explicit_cluster;
  u64 dynamic_smem_size;
  i64 poison;       // negative for none
  i64 poison_site;  // negative for all
  u64 reverse;
  u64 strict;
  i64 only_block;  // the number of its cluster; negative for all
};

// The head of a machine.
struct Controls {
  i64 fuel;  // the work that is left in this slice
  const u8* arguments;
  Launch launch;
};

// The head of a thread.
struct Registers {
  Controls* controls;
  u64 index;
  u64 tid[3];
  u64 ctaid[3];
  u64 exchange[9];  // operands and results of warp instructions
  u64 frame_count;
  u64 exit_site;        // from sm_90 on
  void* stack_pointer;  // null until it first waits
};

struct Report {
  u64 event;
  u64 launch;
  u64 kernel;  // its serial
  u64 site;
  u64 block;  // from 1
  u64 thread;
  u64 address;
  u64 size;
  u64 detail;
  u64 local_array;  // its label, if the address is in one
  u64 other_site;
  u64 other_block;
  u64 other_thread;
  u64 actor;
  u64 other_actor;
};

// Our own layout of a CUtensorMap. Axis 0 is the innermost.
struct TensorMap {
  u64 global_address;
  u64 unused;            // CUTLASS and Triton clear a bit of this word
  u64 global_stride[4];  // in bytes, from axis 1 on
  u32 global_dim[5];     // 0 stands for 2^32
  u32 box_dim[5];
  u32 element_stride[5];
  u32 rank;  // less one
  u32 elemtype;
  u32 interleave_layout;
  u32 swizzle_mode;
  u32 fill_mode;
};
