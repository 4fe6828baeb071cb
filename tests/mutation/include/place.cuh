#pragma once

__device__ inline long long offset(long long i, long long stride) { return i * stride; }
