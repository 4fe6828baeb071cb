// Telling an index that has overflowed. See translation/exact.py.
#pragma once

#include "footprints.cuh"

// Called before an access whose address would be `exact` if no 32-bit register had wrapped.
EXPORT void kv_check_wrap(Thread* thread, u64 address, u64 exact, u64 site) {
  constexpr u64 WRAP = 1ull << 32;
  if (exact < address || (exact - address) % WRAP || (exact ^ address) >> REGION_BITS) return;
  const Region* region = find_region(thread->machine(), exact);
  LOOP for (auto* known = region ? region->footprints : nullptr; known; known = known->older) {
    if (known->start <= exact && exact < known->end) {
      fail(thread, INDEX_OVERFLOW, site, exact, 0, exact - address);
    }
  }
}
