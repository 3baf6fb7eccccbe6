// Copies and lookups; kernels/rearrangement.h describes them.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

struct CopyAxis {
  Index count;
  Index from_stride;
  Index to_stride;
};

// `rows` stands in for the first axis's count.
template <class T, int rank>
__device__ __forceinline__ void copy_strided(const Work& work, const CopyAxis (&axes)[rank], Index rows, const T* from,
                                             T* to) {
  Index count = rows;
#pragma unroll
  for (int axis = 1; axis < rank; ++axis) count *= axes[axis].count;
  for_each(work, count, [&](Index rest) {
    Index source = 0, target = 0;
#pragma unroll
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Index i = axis == 0 ? rest : rest % axes[axis].count;
      rest = axis == 0 ? 0 : rest / axes[axis].count;
      source += i * axes[axis].from_stride;
      target += i * axes[axis].to_stride;
    }
    to[target] = from[source];
  });
}

template <class T>
__device__ void clear(const Work& work, Index count, T* out) {
  for_each(work, count, [&](Index i) { out[i] = 0; });
}

// `index_row` is the number of indices in a row of theirs, or 0 if those rows are not the work's.
template <Index length, Index inner, bool along, Index index_row>
struct Lookup {
  Index outer;
  Index picks;

  // The place in x that picked[at] comes from, or -1.
  __device__ Index source(const Work& work, const int64_t* indices, Index at) const {
    const Index place = along ? at : at / inner % picks;
    const int64_t index = indices[place];
    if (index >= -length && index < length)
      return (at / inner / picks * length + Index(index < 0 ? index + length : index)) * inner + at % inner;
    work.fail(index_row == 0 ? -1 : work.first_row + place / (index_row + (index_row == 0)), double(index));
    return -1;
  }

  template <class T>
  __device__ void gather(const Work& work, const T* x, const int64_t* indices, T* picked) const {
    for_each(work, outer * picks * inner, [&](Index at) {
      if (const Index from = source(work, indices, at); from >= 0) picked[at] = x[from];
    });
  }

  // x must be zero. One thread adds all that a line gets, in order, so that bits repeat.
  template <class T>
  __device__ void scatter(const Work& work, const T* picked, const int64_t* indices, T* x) const {
    for_each(work, outer * inner, [&](Index line) {
      for (Index k = 0; k < picks; ++k) {
        const Index at = (line / inner * picks + k) * inner + line % inner;
        if (const Index to = source(work, indices, at); to >= 0) x[to] += picked[at];
      }
    });
  }
};

template <Index row_size, class T>
__device__ void read_cases(const Work& work, const T* data, const int64_t* cases, T* out) {
  for_each(work, work.rows * row_size, [&](Index i) { out[i] = data[cases[i / row_size] * row_size + i % row_size]; });
}

}  // namespace gibbsflow::kernels::cuda
