#include "gibbsflow/graph/compile/rewrite.h"

#include <algorithm>

namespace gibbsflow {
namespace {

Values rewrite_nodes(const std::vector<const Node*>& nodes, const Values& results, const RewriteRule& rule) {
  std::unordered_map<const Node*, Values> changed;
  const auto translate = [&](Values values) {
    for (Value& value : values) {
      if (const auto found = changed.find(value.node); found != changed.end()) value = found->second[value.index];
    }
    return values;
  };
  for (const Node* node : nodes) {
    const OriginGuard guard(*node->graph, node->origin);
    Values outputs = rule(*node, translate(node->inputs));
    changed.emplace(node, std::move(outputs));
  }
  return translate(results);
}

// As keep_or_reapply, where the old node stays in use beside the copy: a copied loop gets loop values of its own.
Values keep_or_copy(const Node& node, Values inputs) {
  if (!node.is("loop") || inputs == node.inputs) return keep_or_reapply(node, std::move(inputs));
  Graph& graph = *node.graph;
  const Loop old = Loop::of(node, inputs);
  Loop copy{graph.new_loop(), old.count, {}, old.initial};
  for (const Value value : old.carried) {
    copy.carried.push_back(loop_value(graph, copy.id, static_cast<int>(copy.carried.size()), value.type()));
  }
  const Value iteration = loop_value(graph, copy.id, iteration_index, {DType::int64, {}});
  copy.set_results(substitute(old, old.results(), copy.carried, iteration));
  return copy.apply(graph);
}

}  // namespace

Values rewrite(const Values& results, const RewriteRule& rule) {
  return rewrite_nodes(reachable(results), results, rule);
}

Values keep_or_reapply(const Node& node, Values inputs) {
  return inputs == node.inputs ? node.values() : node.graph->reapply(node, std::move(inputs));
}

Values substitute(const Loop& loop, const Values& values, const Values& carried, Value iteration) {
  const auto outside = [&](const Node& node) { return std::ranges::count(node.loops, loop.id) == 0; };
  return rewrite_nodes(reachable(values, outside), values, [&](const Node& node, Values inputs) {
    if (!node.is("loop_value")) return keep_or_copy(node, std::move(inputs));
    const auto found = std::ranges::find(loop.carried, node.output());
    return Values{found == loop.carried.end() ? iteration : carried[found - loop.carried.begin()]};
  });
}

Values unroll(const Loop& loop) {
  Graph& graph = loop.carried[0].graph();
  Values values = loop.initial;
  for (int64_t iteration = 0; iteration < loop.count; ++iteration) {
    values = substitute(loop, loop.results(), values, graph.constant(Tensor::from<int64_t>({}, {iteration})));
  }
  return values;
}

}  // namespace gibbsflow
