// What all element-wise ops share: broadcasting, and running as a fused program.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gibbsflow/graph/core/registry.h"

namespace gibbsflow {

// NumPy's rule. Shapes that do not broadcast are an Error.
Shape broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// Sums a gradient over the axes along which a value of this shape was broadcast.
Value sum_to_shape(Value gradient, const Shape& shape);

// The payload of a `fused` node.
struct Fusion {
  kernels::FusedProgram program;
  Values inputs;
  std::vector<const Node*> members;  // one an instruction
};

// `members` are element-wise nodes of one type, inputs before users; `outputs` are those of them that others read.
Fusion fuse(std::vector<const Node*> members, const Values& outputs);

// Gives an op that has a `function` its shape rule, row rule, kernel and cost.
void complete_elementwise(Op& op);

// The value of an element-wise node whose inputs are literal numbers, in float64 or int64.
Tensor evaluate_on_literals(const Node& node);

// Adds `fused` and `broadcast_to`.
void add_elementwise_structure(Registry& registry);

}  // namespace gibbsflow
