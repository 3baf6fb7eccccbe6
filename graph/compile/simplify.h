// Folds constants, applies the ops' own simplifications, and computes each shared subexpression once.
#pragma once

#include <optional>
#include <unordered_map>

#include "gibbsflow/graph/core/op.h"

namespace gibbsflow {

// While one lives, every node added to the graph is simplified first.
class Simplifier {
 public:
  explicit Simplifier(Graph& graph);
  ~Simplifier();
  Simplifier(const Simplifier&) = delete;
  Simplifier& operator=(const Simplifier&) = delete;

  // Simplified copies of values made before.
  Values copy(const Values& values);

  // The simplified node that does what `node` does on other inputs, if there is one.
  const Node* find(const Node& node, const Values& inputs);

 private:
  Values intercept(const Node& node);

  Graph& graph_;
  size_t indexed_;  // the nodes before this one are in the table, or older than the simplifier
  std::unordered_multimap<size_t, const Node*> table_;
};

// Runs a node's CPU kernel on whole inputs.
std::vector<Tensor> run_kernel(const Node& node, const std::vector<Tensor>& inputs);

// The value, if it depends on constants alone.
std::optional<Tensor> fold(Value value);

}  // namespace gibbsflow
