#include "gibbsflow/graph/compile/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow {
namespace {

// The values through which a change in the sources can pass.
class Activity {
 public:
  Activity(const Values& sources, const std::vector<const Node*>& nodes) : active_(sources.begin(), sources.end()) {
    for (const Node* node : nodes) {
      if (!passes(*node)) continue;
      for (const Value output : node->values()) {
        if (output.dtype() != DType::int64) active_.insert(output);
      }
    }
  }

  bool operator()(Value value) const { return active_.contains(value); }
  bool any(const Values& values) const { return std::ranges::any_of(values, std::cref(*this)); }

  bool passes(const Node& node) const {
    if (!node.is("loop")) return !node.op->stops_gradient && any(node.inputs);
    const Loop loop = Loop::of(node);
    return any(loop.results()) || (any(loop.initial) && Activity(loop.carried, loop.nodes()).any(loop.results()));
  }

 private:
  std::unordered_set<Value, ValueHash> active_;
};

// The nodes between `xs` and `y`. One that is older than all of `xs` cannot depend on them.
std::vector<const Node*> nodes_after(const Values& xs, Value y) {
  const int oldest = std::ranges::min(xs | std::views::transform([](Value x) { return x.node->id; }));
  return reachable({y}, [&](const Node& node) { return node.id < oldest; });
}

// The active nodes from which a gradient would reach `y`, last first.
std::vector<const Node*> backward_path(Value y, const Activity& active) {
  std::vector<const Node*> path = reachable({y}, [&](const Node& node) { return !active.passes(node); });
  std::ranges::reverse(path);
  return path;
}

// Rewrites `y`, and any of `xs` that follow a loop, until no loop is left on the path.
void unroll_loops(Value& y, Values& xs) {
  while (true) {
    const Activity active(xs, nodes_after(xs, y));
    const std::vector<const Node*> path = backward_path(y, active);
    const auto last = std::ranges::find_if(path, [](const Node* node) { return node->is("loop"); });
    if (last == path.end()) return;
    const Loop loop = Loop::of(**last);
    if (loop.count > max_differentiated_repeats) {
      throw(*last)->origin->error(
          fmt::format("a gradient cannot pass through more than {} repeats, and this node has {}; repeat less, or "
                      "read it through stop_gradient()",
                      max_differentiated_repeats, loop.count));
    }
    xs.push_back(y);
    xs = rewrite(xs, [&](const Node& node, Values inputs) {
      if (&node != *last) return keep_or_copy(node, std::move(inputs));
      Values outputs = unroll(loop);
      for (Value& output : outputs) output = distinct(output);
      return outputs;
    });
    y = xs.back();
    xs.pop_back();
  }
}

}  // namespace

Error no_gradient_error(const Node& node, const std::string& op) {
  return node.origin->error(fmt::format("{} has no gradient; if none should pass, wrap it in stop_gradient()", op));
}

Values differentiate(Value y, const Values& sources) {
  if (sources.empty()) return {};
  Graph& graph = y.graph();
  Values xs = sources;
  unroll_loops(y, xs);
  const Activity active(xs, nodes_after(xs, y));

  ValueMap<Value> gradients;
  if (active(y)) gradients[y] = graph.call("broadcast_to", {graph.scalar(1, y.dtype())}, {{"shape", y.shape()}});
  for (const Node* node : backward_path(y, active)) {
    Backward back{*node, {}, {}};
    for (const Value output : node->values()) back.output_gradients.push_back(gradients[output]);
    if (std::ranges::none_of(back.output_gradients, [](Value gradient) { return bool(gradient); })) continue;
    if (!node->op->gradient) throw no_gradient_error(*node, node->op->name);
    for (const Value input : node->inputs) back.wanted.push_back(active(input));

    const OriginGuard guard(graph, node->origin);
    const Values parts = node->op->gradient(back);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!back.wanted[i] || !parts[i]) continue;
      const Value input = node->inputs[i];
      if (parts[i].shape() != input.shape()) {
        throw node->origin->error(fmt::format("the gradient rule of {} gave {} for an input of shape {}",
                                              node->op->name, to_string(parts[i].shape()), to_string(input.shape())));
      }
      const Value part = graph.cast(parts[i], input.dtype());
      Value& total = gradients[input];
      total = total ? graph.call("add", {total, part}) : part;
    }
  }

  Values result;
  for (const Value x : xs) result.push_back(gradients[x]);
  return result;
}

}  // namespace gibbsflow
