// Joins a program's nodes into chains, each of which runs without storing what passes along it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gibbsflow/graph/compile/program.h"
#include "gibbsflow/graph/core/elementwise.h"

namespace gibbsflow::cuda {

// Products or a correlation, then one fused program, then checks and conversions; any part may be missing. Its members
// and their values are those of the program that was given.
struct Chain {
  struct Tail {
    const Node* node;
    Fusion fusion;  // whose `inputs` are the node's
  };

  std::vector<const Node*> heads = {};
  std::optional<Tail> tail = {};
  std::vector<const Node*> followers = {};
  bool on_host = false;  // one head, which has only a CPU kernel
  RowRule rule = {};
  Values inputs = {};   // by port; a value stands twice if one member splits it and another does not
  Values outputs = {};  // those that are stored

  std::vector<const Node*> members() const;
  // Of the element-wise part.
  const Type& type() const { return tail ? tail->node->outputs[0] : followers[0]->inputs[0].type(); }
  // The port at which a member's input arrives; unset if another member makes it.
  std::optional<size_t> port_of(const Node& member, Value input, size_t position) const;
  // Looks through the chain's own checks.
  Value source_of(Value value) const;
};

// nullptr for a loop, or a view that does nothing.
const Chain* chain_of(const Node& node);

// Folds are not split by rows on a GPU: their kernels share out the work themselves.
Program form_chains(const Program& program, const std::function<bool(const Node&)>& runs_on_device);

}  // namespace gibbsflow::cuda
