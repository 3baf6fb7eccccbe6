// The functions that a fused program's generated code calls, and the loop that runs it.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"
#include "gibbsflow/kernels/philox.h"

namespace gibbsflow::kernels::cuda {

namespace functions {
#define GIBBSFLOW_DEFINE(name, operands, expression)              \
  template <class T>                                              \
  __device__ __forceinline__ T name##_of(T a, T b = 0, T c = 0) { \
    return T(expression);                                         \
  }
GIBBSFLOW_FUNCTIONS(GIBBSFLOW_DEFINE)
#undef GIBBSFLOW_DEFINE
}  // namespace functions

// Calls each(at) for the flat indices from `first` to `first + count`. A thread takes the four that share a Philox
// block, so the compiler computes that block once.
template <class Each>
__device__ __forceinline__ void for_each_in_fours(const Work& work, Place first, Place count, Each each) {
  constexpr Place group = philox::group_numbers<float>, apart = philox::group_counters;
  const Place end = first + count;
  for (Place counter = first / group * apart + work.rank(); counter / apart * group < end; counter += work.size()) {
    const Place at = counter / apart * group | counter % apart;
    if (at >= first && at + 3 * apart < end) {
#pragma unroll
      for (Place word = 0; word < 4; ++word) each(at | word * apart);
    } else {
#pragma unroll 1
      for (Place edge = at; edge < at + group; edge += apart) {
        if (edge >= first && edge < end) each(edge);
      }
    }
  }
}

// Row i gets the numbers of row cases[i] of the whole file.
template <class T, bool normal, Index row_size>
__device__ void draw_by_case(const Work& work, uint64_t stream, const int64_t* cases, T* out) {
  for_each(work, work.rows * row_size, [&](Index i) {
    const uint64_t at = cases[i / row_size] * row_size + i % row_size;
    out[i] = normal ? philox::normal<T>(stream, at) : philox::uniform<T>(stream, at);
  });
}

}  // namespace gibbsflow::kernels::cuda
