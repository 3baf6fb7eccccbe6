// Lets the host's compiler build generated CUDA source. The threads of a block are fibers, which the emulator switches
// between wherever CUDA's threads would meet.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "running_thread.h"

extern "C" {
gibbsflow::testing::RunningThread* running_thread;  // set by the emulator
}

#define __CUDA_ARCH__ 900
#define __cluster_dims__(x, y, z)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define threadIdx (running_thread->thread)
#define blockIdx (running_thread->block)
#define blockDim (running_thread->threads)
#define gridDim (running_thread->blocks)
#define GIBBSFLOW_SHARED_MEMORY(name) char* const name = running_thread->shared

template <class To, class From>
To same_bits(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

inline const uint64_t* meet_warp(uint64_t value) { return running_thread->meet(running_thread->warp, value); }

inline void __syncthreads() { running_thread->meet(running_thread->whole_block, 0); }
inline void __syncwarp() { meet_warp(0); }

inline void __cluster_barrier_arrive() {}
inline void __cluster_barrier_wait() { running_thread->meet(running_thread->cluster, 0); }

inline void* __cluster_map_shared_rank(const void* pointer, int rank) {
  return running_thread->cluster_shared[rank] + (static_cast<const char*>(pointer) - running_thread->shared);
}

inline unsigned __ballot_sync(unsigned, bool value) {
  const uint64_t* all = meet_warp(value);
  unsigned mask = 0;
  for (int i = 0; i < 32; ++i) mask |= unsigned(all[i]) << i;
  return mask;
}

inline int __reduce_add_sync(unsigned, int value) {
  const uint64_t* all = meet_warp(value);
  int sum = 0;
  for (int i = 0; i < 32; ++i) sum += int(all[i]);
  return sum;
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  const uint64_t* all = meet_warp(same_bits<uint64_t>(value));
  return same_bits<T>(all[threadIdx.x % 32 ^ distance]);
}

template <class T>
T __ldg(const T* pointer) {
  return *pointer;
}

inline int atomicCAS(int* target, int expected, int wanted) {
  const int old = *target;
  if (old == expected) *target = wanted;
  return old;
}

inline int __popc(unsigned mask) { return __builtin_popcount(mask); }
inline int __ffs(unsigned mask) { return __builtin_ffs(mask); }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
