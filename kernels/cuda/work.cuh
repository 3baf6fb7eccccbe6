// What every device function is given. Each is written for a team of blocks, which is a whole grid, or one block that
// takes its rows through many ops. `Index` and its unsigned twin `Place` are defined before this file: 32 bits wide if
// every array is small enough.
#pragma once

#include "gibbsflow/kernels/cuda/status.h"
#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow::kernels::cuda {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffff;

template <int buffer_count>
struct Arguments : LaunchHeader {
  char* buffers[buffer_count];
};

struct Work {
  int block;
  int blocks;
  Index first_row;
  Index rows;
  char* shared;
  Status* status;
  int32_t* claimed;
  int site;

  __device__ Index rank() const { return Index(block) * blockDim.x + threadIdx.x; }
  __device__ Index size() const { return Index(blocks) * blockDim.x; }

  __device__ Work at_site(int other) const { return {block, blocks, first_row, rows, shared, status, claimed, other}; }

  // The run goes on, so the caller must still do nothing unsafe.
  __device__ void fail(int64_t row, double value, int64_t place = 0) const {
    if (atomicCAS(claimed, 0, 1) != 0) return;
    status->row = row;
    status->value = value;
    status->place = place;
    status->site = site;
  }
};

__device__ inline int lane() { return threadIdx.x % warp_size; }

template <class T>
__device__ constexpr T least(T a, T b) {
  return a < b ? a : b;
}

template <class Each>
__device__ __forceinline__ void for_each(const Work& work, Index count, Each each) {
  for (Index i = work.rank(); i < count; i += work.size()) each(i);
}

// All lanes of a warp get the same i.
template <class Each>
__device__ __forceinline__ void for_each_by_warps(const Work& work, Index count, Each each) {
  for (Index i = work.rank() / warp_size; i < count; i += work.size() / warp_size) each(i);
}

// Every lane gets the result.
template <class T, class Join>
__device__ __forceinline__ T join_lanes(T value, Join join) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value = join(value, __shfl_xor_sync(all_lanes, value, distance));
  return value;
}

template <class T>
__device__ __forceinline__ T sum_lanes(T value) {
  return join_lanes(value, [](T a, T b) { return a + b; });
}

template <class T, int count>
struct alignas(sizeof(T) * count) Vector {
  T at[count];
};

// Both arrays start at a multiple of `Unit`, which divides `bytes`.
template <class Unit>
__device__ __forceinline__ void copy_bytes(const Work& work, const void* from, void* to, int64_t bytes) {
  for_each(work, Index(bytes / sizeof(Unit)),
           [&](Index i) { static_cast<Unit*>(to)[i] = static_cast<const Unit*>(from)[i]; });
}

// Only a kernel that was launched in clusters may call these two.
#if __CUDA_ARCH__ >= 900
__device__ __forceinline__ void meet_cluster() {
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}

template <class T>
__device__ __forceinline__ T* in_block_of_cluster(T* shared, int rank) {
  return static_cast<T*>(__cluster_map_shared_rank(shared, rank));
}
#else
__device__ void meet_cluster();
template <class T>
__device__ T* in_block_of_cluster(T* shared, int rank);
#endif

// The same answer for all threads of the cluster, which shares it through `flag`. Asking the host is slow, so it is
// seldom done.
template <int cluster>
__device__ __forceinline__ bool cancelled(const Status* status, int64_t iteration, int* flag) {
  if (iteration % 1024 != 1023) return false;
  if (threadIdx.x == 0) *flag = *static_cast<const volatile int32_t*>(&status->cancel);
  if constexpr (cluster > 1) {
    meet_cluster();
    const bool answer = *in_block_of_cluster(flag, 0) != 0;
    meet_cluster();
    return answer;
  }
  __syncthreads();
  const bool answer = *flag != 0;
  __syncthreads();
  return answer;
}

}  // namespace gibbsflow::kernels::cuda
