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

// An element's flat index, and the Philox counter and word that its float32 numbers come from.
struct Spot {
  static constexpr Place group = philox::group_numbers<float>, apart = philox::group_counters;

  Place at;
  Place counter = at / group * apart + at % apart;
  int word = philox::place_of<float>(at);

  template <class T>
  __device__ __forceinline__ T uniform(uint64_t stream) const {
    if (sizeof(T) == sizeof(double)) return philox::uniform<T>(stream, at);
    const philox::Block block = philox::block_at(stream, counter);
    // Indexing by a variable would put the block in local memory.
    return philox::unit_interval(word < 2 ? (word == 0 ? block.words[0] : block.words[1])
                                          : (word == 2 ? block.words[2] : block.words[3]));
  }

  template <class T>
  __device__ __forceinline__ T normal(uint64_t stream) const {
    return philox::normal<T>(stream, at);
  }
};

__device__ __forceinline__ Spot spot_of(Place first, Index i) { return {first + i}; }
__device__ __forceinline__ Spot spot_of(Place /*first*/, Spot spot) { return spot; }

// Calls each(spot) for the flat indices from `first` to `first + count`. A thread takes the four that share a counter,
// so the compiler computes their Philox block once.
template <class Each>
__device__ __forceinline__ void for_each_in_fours(const Work& work, Place first, Place count, Each each) {
  constexpr Place group = Spot::group, apart = Spot::apart;
  const Place end = first + count;
  for (Place counter = first / group * apart + work.rank(); counter / apart * group < end; counter += work.size()) {
    const Place at = counter / apart * group + counter % apart;
    if (at >= first && at + 3 * apart < end) {
#pragma unroll
      for (int word = 0; word < 4; ++word) each(Spot{at + word * apart, counter, word});
    } else {
#pragma unroll 1
      for (Place edge = at; edge < at + group; edge += apart) {
        if (edge >= first && edge < end) each(Spot{edge});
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
