// Descriptions of work that moves elements without changing them.
#pragma once

#include <cstdint>
#include <vector>

#include "gibbsflow/kernels/reduction.h"

namespace gibbsflow::kernels {

// For each index i below `counts`: to[to_offset + i . to_strides] = from[from_offset + i . from_strides].
struct StridedCopy {
  std::vector<int64_t> counts;  // at least one axis
  std::vector<int64_t> from_strides;
  std::vector<int64_t> to_strides;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
};

// picked[i, k, j] = x[i, index, j], for x seen as `view`. The index is indices[i, k, j] if `along`, else indices[k].
// A negative index counts from the end.
struct Lookup {
  AxisView view;
  int64_t picks;
  bool along;
};

}  // namespace gibbsflow::kernels
