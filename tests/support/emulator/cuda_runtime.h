// Just enough of CUDA for g++ to compile our kernels unchanged. scheduler.cpp runs them.
#pragma once

#include <cmath>
#include <cstring>
#include <utility>

#include "scheduler.h"

#define __CUDACC__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads, ...)

// Nothing else here is thread_local, so the scheduler can find all shared memory and poison it.
// AddressSanitizer guards only plain statics.
#ifdef __SANITIZE_ADDRESS__
#define __shared__ static
#else
#define __shared__ static thread_local
#endif
#define DYNAMIC_SHARED(name) uint4* const name = static_cast<uint4*>(dynamic_shared_memory)

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) {
  return {x, y, z, w};
}

template <class To, class From>
To same_bits(From value) {
  To result = {};
  std::memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

inline unsigned __float_as_uint(float value) {
  return same_bits<unsigned>(value);
}
inline float __uint_as_float(unsigned bits) {
  return same_bits<float>(bits);
}
inline long long __double_as_longlong(double value) {
  return same_bits<long long>(value);
}
inline double __longlong_as_double(long long bits) {
  return same_bits<double>(bits);
}
inline float __fsqrt_rn(float value) {
  return std::sqrt(value);
}
inline int __popc(unsigned bits) {
  return __builtin_popcount(bits);
}
inline int __ffs(unsigned bits) {
  return __builtin_ffs(int(bits));
}
inline int __clz(unsigned bits) {
  return bits ? __builtin_clz(bits) : 32;
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned long long>(__uint128_t(a) * b >> 64);
}
// Written out, since g++ would not unroll a loop here, and products spend most of their time in it.
template <class Byte, class Word>
Word add_byte_products(Word a, Word b, Word sum) {
  return sum + Byte(a) * Byte(b) + Byte(a >> 8) * Byte(b >> 8) + Byte(a >> 16) * Byte(b >> 16) +
         Byte(a >> 24) * Byte(b >> 24);
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return add_byte_products<unsigned char>(a, b, sum);
}
inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum) {
  return sum + (halves & 0xffff) * (bytes & 255) + (halves >> 16) * (bytes >> 8 & 255);
}
inline unsigned __dp2a_hi(unsigned halves, unsigned bytes, unsigned sum) {
  return __dp2a_lo(halves, bytes >> 16, sum);
}
inline int __dp4a(int a, int b, int sum) {
  return add_byte_products<signed char>(a, b, sum);
}
inline int __dp2a_lo(int halves, int bytes, int sum) {
  return sum + short(halves) * static_cast<signed char>(bytes) +
         short(halves >> 16) * static_cast<signed char>(bytes >> 8);
}
inline int __dp2a_hi(int halves, int bytes, int sum) {
  return __dp2a_lo(halves, bytes >> 16, sum);
}

// Kernels load every code and every node of a finished tree by __ldg.
extern "C" {
unsigned long long bytes_read;
}
template <class T>
T __ldg(const T* address) {
  bytes_read += sizeof(T);
  return *address;
}

// Fibers switch only at meeting points, so plain updates are atomic.
template <class T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}
template <class T>
T atomicOr(T* address, T value) {
  return std::exchange(*address, *address | value);
}
template <class T>
T atomicMax(T* address, T value) {
  return std::exchange(*address, *address < value ? value : *address);
}
template <class T>
T atomicCAS(T* address, T expected, T value) {
  return std::exchange(*address, *address == expected ? value : *address);
}

#define HERE Site site = {__builtin_FILE(), __builtin_LINE()}

inline void __syncthreads(HERE) {
  meet_block(site);
}
inline void __syncwarp(unsigned mask = ~0u, HERE) {
  meet_warp(site, mask, 0);
}

inline unsigned __ballot_sync(unsigned mask, bool flag, HERE) {
  return unsigned(meet_warp(site, mask, flag)[32]);
}
template <class T>
T __shfl_sync(unsigned mask, T value, unsigned lane, HERE) {
  return same_bits<T>(meet_warp(site, mask, same_bits<Word>(value))[lane % 32]);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned step, HERE) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane >= step ? lane - step : lane, site);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits, HERE) {
  return __shfl_sync(mask, value, threadIdx.x ^ bits, site);
}

// An argument's bytes need not be aligned, and its type need have no default constructor.
template <class T>
T read_argument(const void* bytes) {
  alignas(T) char value[sizeof(T)];
  std::memcpy(value, bytes, sizeof(T));
  return *reinterpret_cast<T*>(value);
}

// Unpacks a launch's arguments by the kernel's own signature, once their sizes agree with it.
template <class... Parameters, size_t... index>
const char* launch_kernel(void (*kernel)(Parameters...), const Launch& launch,
                          std::index_sequence<index...>) {
  if (launch.sizes) {
    if (launch.n_arguments != sizeof...(index)) return "wrong number of arguments";
    if (((launch.sizes[index] != sizeof(Parameters)) || ...)) {
      return "an argument has the wrong size";
    }
  }
  auto run = [&] { kernel(read_argument<Parameters>(launch.arguments[index])...); };
  return run_grid(launch, {&run, [](void* own) { (*static_cast<decltype(run)*>(own))(); }});
}

template <class... Parameters>
const char* launch_kernel(void (*kernel)(Parameters...), const Launch& launch) {
  return launch_kernel(kernel, launch, std::index_sequence_for<Parameters...>());
}

#define EXPORT_KERNEL(name, max_threads)                                              \
  extern "C" const char* launch_##name(const Launch* launch) {                        \
    if (launch->block.x > (max_threads)) return "more threads than its launch bound"; \
    return launch_kernel(name, *launch);                                              \
  }
