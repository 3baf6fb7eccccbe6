// The work of a `product` node, as any device's kernel takes it.
#pragma once

#include "gibbsflow/graph/core/op.h"

namespace gibbsflow::ops {

// out[rows, columns] = a[rows, depth] b[depth, columns], where a and b may each be stored transposed.
struct ProductShape {
  explicit ProductShape(const Node& node);

  bool transpose_a;
  bool transpose_b;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

}  // namespace gibbsflow::ops
