// Seeded random graphs, for testing the compiler and the scheduler against themselves.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow::testing {

struct RandomGraphOptions {
  uint64_t seed = 0;
  bool large = false;  // enough for tiles and threads
  bool draws = true;
  bool smooth = false;    // no kinks, jumps or stopped gradients
  bool unrolled = false;  // the same graph, but each repeat is written out as a chain of calls
};

struct RandomGraph {
  explicit RandomGraph(const RandomGraphOptions& options);

  std::string keys(DType dtype) const;

  Tensors inputs;     // float64
  Tensors variables;  // float64
  std::vector<std::string> outputs;
  std::string last_node;

 private:
  std::string body_;
};

}  // namespace gibbsflow::testing
