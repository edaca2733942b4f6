// Relaxed atomic operations on 64-bit words, under one name for both compilers.
#pragma once

#include "portable.h"

#ifdef __CUDACC__

PORTABLE uint64 atomic_read(const uint64* word) {
  return *const_cast<const volatile uint64*>(word);
}
PORTABLE void atomic_increment(uint64* word) {
  atomicAdd(word, 1ull);
}
PORTABLE void atomic_raise(uint64* word, uint64 value) {
  if (atomic_read(word) < value) atomicMax(word, value);
}
// Writes the value if the word is zero. Returns what the word held.
PORTABLE uint64 atomic_claim(uint64* word, uint64 value) {
  return atomicCAS(word, 0ull, value);
}

#else

inline uint64 atomic_read(const uint64* word) {
  return __atomic_load_n(word, __ATOMIC_RELAXED);
}
inline void atomic_increment(uint64* word) {
  __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
}
inline void atomic_raise(uint64* word, uint64 value) {
  uint64 held = atomic_read(word);
  while (held < value && !__atomic_compare_exchange_n(word, &held, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
}
inline uint64 atomic_claim(uint64* word, uint64 value) {
  uint64 held = 0;
  __atomic_compare_exchange_n(word, &held, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return held;
}

#endif
