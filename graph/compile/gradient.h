// Reverse-mode differentiation.
#pragma once

#include "gibbsflow/graph/core/graph.h"

namespace gibbsflow {

// A loop that a gradient passes through is unrolled, so it may have at most this many iterations.
constexpr int64_t max_differentiated_repeats = 1000;

// The derivative of the sum of `y` by each of `xs`; unset where no gradient reaches it.
Values differentiate(Value y, const Values& xs);

// For a gradient that reaches `node`, which the user knows as `op`.
Error no_gradient_error(const Node& node, const std::string& op);

}  // namespace gibbsflow
