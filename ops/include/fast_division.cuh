// Division by a run-time constant, as a multiplication. fast_division.py builds the constants.
#pragma once

using uint32 = unsigned int;
using uint64 = unsigned long long;

// Exact for every numerator that Index holds. Index is uint32 or uint64.
template <typename Index>
struct Divider {
  struct Result {
    Index quotient, remainder;
  };

  Index divisor;
  Index multiplier;  // the low word of a reciprocal that is one bit wider than Index
  Index shift;

  // The sum of n and the high product needs that extra bit too.
  __device__ __forceinline__ Index quotient(Index n) const {
    if constexpr (sizeof(Index) == 4) {
      return (uint64{__umulhi(n, multiplier)} + n) >> shift;
    } else {
      const Index high = __umul64hi(n, multiplier);
      const uint32 halve = shift != 0;
      return (high + ((n - high) >> halve)) >> (shift - halve);
    }
  }

  __device__ __forceinline__ Result divide(Index n) const {
    const Index q = quotient(n);
    return {q, n - q * divisor};
  }
};
