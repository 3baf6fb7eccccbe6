// The kinds of reduction, and the view of an array that they and lookups share.
#pragma once

#include <cstdint>

namespace gibbsflow::kernels {

// An array seen as [outer, length, inner], where `length` is the axis that is worked along.
struct AxisView {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

enum class Reduction { sum, prod, max, min };

}  // namespace gibbsflow::kernels
