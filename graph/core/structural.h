// The few ops that the engine itself knows: leaves, conversions, checks and loops.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "gibbsflow/graph/core/registry.h"

namespace gibbsflow {

void add_structural_ops(Registry& registry);
void add_checks(Registry& registry);

// A value that is bound, by name, each time the program runs.
Value parameter(Graph& graph, const std::string& name, Type type);
const std::string& parameter_name(const Node& node);

// The same value under a node of its own, so that a gradient can tell it from other uses.
Value distinct(Value value);

// The same value; running it fails, naming `what`, if an element is NaN or infinite. If an optimiser `trains`,
// the error suggests a lower rate.
Value require_finite(Value value, const std::string& what, bool trains);

// What stands inside a loop for a carried value, or with `index` = `iteration_index` for the count of iterations done.
constexpr int iteration_index = -1;
Value loop_value(Graph& graph, int loop, int index, Type type);

// The parts of a `loop` node. Its outputs are the last `next` values, then the last `extras`.
struct Loop {
  int id = 0;
  int64_t count = 1;  // at least 1
  Values carried;     // loop_value nodes
  Values initial;
  Values next;
  Values extras;

  static Loop of(const Node& node) { return of(node, node.inputs); }
  static Loop of(const Node& node, const Values& inputs);
  Values apply(Graph& graph) const;
  Values results() const;  // `next`, then `extras`
  void set_results(const Values& results);
  std::vector<const Node*> nodes() const;  // those inside it, nested loops' too, inputs before users
};

}  // namespace gibbsflow
