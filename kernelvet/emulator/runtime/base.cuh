// What all the runtime builds on. This code runs on the host: NVRTC only serves as its compiler.
#pragma once

#include "abi.cuh"

// The translator binds host_NAME to the C library's NAME, or to the assembly in stacks.py.
extern "C" {
void* host_malloc(u64 size);
void* host_calloc(u64 count, u64 size);
void host_free(void* memory);
void* host_memset(void* to, int byte, u64 size);
void* host_memcpy(void* to, const void* from, u64 size);
void* host_mmap(void* at, u64 size, int protection, int flags, int file, i64 offset);
int host_munmap(void* at, u64 size);
int host_madvise(void* at, u64 size, int advice);
void host_kv_switch_stack(void** save, void* to);
void host_kv_start_stack(void** save, void* top, void* argument, void (*function)(void*));
}

#define EXPORT extern "C" __noinline__
#define HOT static __forceinline__
#define COLD static __noinline__
#define LOOP _Pragma("unroll 1")
#define EACH_STEP(i, count, step) LOOP for (u64 i = 0; i < (count); i += (step))
#define EACH_BIT(bit, mask) \
  LOOP for (u32 rest = (mask), bit; rest && (bit = __ffs(rest) - 1, true); rest &= rest - 1)

constexpr u32 WARP = 32, WARPGROUP = 128;
constexpr u32 BARRIERS = 16;
constexpr u32 SCOPES = DEVICE_SCOPE + 1;
constexpr u64 LINE = 64;
constexpr u64 SECTOR = 32;  // what the L1 cache fetches at once
constexpr u64 PAGE = 4096;
// Costly things count for more, so that a loop round one still ends in good time and memory.
constexpr i64 WORK_PER_PRINT = 16384, WORK_PER_RELEASE = 256;
constexpr i64 WORK_PER_SCATTERED_PAGE = 1024;  // a lone block may touch a new one at every step
constexpr u64 GOLDEN = 0x9e3779b97f4a7c15;

struct Chunk {
  Chunk* older;
  u64 size;
};

struct Arena {
  Chunk* newest;
  u8* next;
  u8* end;
};

// An open-addressed map from non-zero keys to pointers.
struct Table {
  struct Entry {
    u64 key;
    void* value;
  }* entries;
  u32 bits;
  u32 count;
};
