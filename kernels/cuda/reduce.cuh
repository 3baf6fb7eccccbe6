// Work along one axis of an array seen as [outer, length, inner]. Floats are summed in float64, in a fixed order.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"
#include "gibbsflow/kernels/reduction.h"

namespace gibbsflow::kernels::cuda {

template <Reduction kind, class Total>
struct Reducer {
  __device__ static Total join(Total a, Total b) {
    if (kind == Reduction::sum) return Total(scalar::wrapping(a) + scalar::wrapping(b));
    if (kind == Reduction::prod) return Total(scalar::wrapping(a) * scalar::wrapping(b));
    return (kind == Reduction::max ? b > a : b < a) || b != b ? b : a;
  }

  // Elements `first`, `first + step` and so on of a line, which for an extreme is not empty.
  template <class T>
  __device__ static Total along(const T* line, Index length, Index inner, Index first, Index step) {
    Total total = kind == Reduction::sum ? Total(0) : kind == Reduction::prod ? Total(1) : Total(line[0]);
#pragma unroll 16
    for (Index i = first; i < length; i += step) total = join(total, Total(line[i * inner]));
    return total;
  }
};

// out is [outer, parts, inner]: each part takes every `parts`-th element of its line.
template <Reduction kind, class Total, Index length, Index inner, Index parts, class T, class Out>
__device__ void reduce_by_threads(const Work& work, Index outer, const T* x, Out* out) {
  for_each(work, outer * parts * inner, [&](Index i) {
    const T* line = x + i / (parts * inner) * length * inner + i % inner;
    out[i] = Out(Reducer<kind, Total>::along(line, length, inner, i / inner % parts, parts));
  });
}

template <Reduction kind, class Total, Index length, Index inner, class T, class Out>
__device__ void reduce_by_warps(const Work& work, Index outer, const T* x, Out* out) {
  using Rule = Reducer<kind, Total>;
  for_each_by_warps(work, outer * inner, [&](Index i) {
    const Total part = Rule::along(x + i / inner * length * inner + i % inner, length, inner, lane(), warp_size);
    const Total total = join_lanes(part, [](Total a, Total b) { return Rule::join(a, b); });
    if (lane() == 0) out[i] = Out(total);
  });
}

// Calls each(first element, index of the line).
template <Index length, Index inner, class Each>
__device__ __forceinline__ void for_each_line(const Work& work, Index outer, Each each) {
  for_each(work, outer * inner, [&](Index line) { each(line / inner * length * inner + line % inner, line); });
}

template <Index length, Index inner, class T>
__device__ void find_extreme(const Work& work, Index outer, Reduction kind, const T* x, int64_t* out) {
  for_each_line<length, inner>(
      work, outer, [&](Index first, Index line) { out[line] = place_of_extreme(kind, x + first, length, inner); });
}

template <Index length, Index inner, class T>
__device__ void cumulative_sum(const Work& work, Index outer, const T* x, T* out) {
  for_each_line<length, inner>(work, outer,
                               [&](Index first, Index) { running_sums(x + first, length, inner, out + first); });
}

// Each element counts those that come before it.
template <Index length, Index inner, class T>
__device__ void sorting_order(const Work& work, Index outer, const T* x, int64_t* out) {
  for_each(work, outer * length * inner, [&](Index at) {
    const Index own = at / inner % length, first = at - own * inner;
    Index rank = 0;
    for (Index i = 0; i < length; ++i) rank += sorts_before(x[first + i * inner], i, x[at], own) ? 1 : 0;
    out[first + rank * inner] = own;
  });
}

}  // namespace gibbsflow::kernels::cuda
