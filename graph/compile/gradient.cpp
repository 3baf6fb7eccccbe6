#include "gibbsflow/graph/compile/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow {
namespace {

// The values through which a change in the sources can pass.
class Activity {
 public:
  Activity(const Values& sources, const std::vector<const Node*>& nodes) : active_(sources.begin(), sources.end()) {
    spread(nodes);
  }

  void spread(const std::vector<const Node*>& nodes) {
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

// The nodes that `values` need, less those older than `oldest`, which cannot depend on it.
std::vector<const Node*> nodes_since(int oldest, const Values& values) {
  return reachable(values, [&](const Node& node) { return node.id < oldest; });
}

// Carries gradients back from the newest node to the oldest.
class Backpropagation {
 public:
  explicit Backpropagation(Activity active) : active_(std::move(active)) {}

  void add(Value value, Value gradient) {
    if (!gradient || !active_(value)) return;
    gradient = value.graph().cast(gradient, value.dtype());
    Value& total = gradients_[value];
    total = total ? value.graph().call("add", {total, gradient}) : gradient;
    pending_[value.node->id] = value.node;
  }

  void run() {
    while (!pending_.empty()) {
      const Node& node = *pending_.extract(pending_.begin()).mapped();
      if (!active_.passes(node)) continue;
      const OriginGuard guard(*node.graph, node.origin);
      node.is("loop") ? pass_loop(node) : pass_op(node);
    }
  }

  Values gradients_of(Values values) {
    for (Value& value : values) value = gradients_[value];
    return values;
  }

 private:
  void pass_op(const Node& node) {
    if (!node.op->gradient) throw no_gradient_error(node, node.op->name);
    Backward back{node, gradients_of(node.values()), {}};
    for (const Value input : node.inputs) back.wanted.push_back(active_(input));
    const Values parts = node.op->gradient(back);
    for (size_t i = 0; i < std::min(parts.size(), node.inputs.size()); ++i) {
      if (!back.wanted[i] || !parts[i]) continue;
      if (const Shape& shape = node.inputs[i].shape(); parts[i].shape() != shape) {
        throw node.origin->error(fmt::format("the gradient rule of {} gave {} for an input of shape {}", node.op->name,
                                             to_string(parts[i].shape()), to_string(shape)));
      }
      add(node.inputs[i], parts[i]);
    }
  }

  // Only the gradient uses the unrolled copy. What follows the loop must keep its nodes, since a gradient of this
  // gradient may be taken by one of them.
  void pass_loop(const Node& node) {
    const Loop loop = Loop::of(node);
    if (loop.count > max_differentiated_repeats) {
      throw node.origin->error(
          fmt::format("a gradient cannot pass through more than {} repeats, and this node has {}; repeat less, or "
                      "read it through stop_gradient()",
                      max_differentiated_repeats, loop.count));
    }
    const auto first_copy = static_cast<int>(node.graph->nodes().size());
    const Values unrolled = unroll(loop);
    active_.spread(nodes_since(first_copy, unrolled));
    for (const Value output : node.values()) add(unrolled[output.index], gradients_[output]);
  }

  Activity active_;
  ValueMap<Value> gradients_;
  std::map<int, const Node*, std::greater<>> pending_;
};

}  // namespace

Error no_gradient_error(const Node& node, const std::string& op) {
  return node.origin->error(fmt::format("{} has no gradient; if none should pass, wrap it in stop_gradient()", op));
}

Values differentiate(Value y, const Values& xs) {
  if (xs.empty()) return {};
  const int oldest = std::ranges::min(xs | std::views::transform([](Value x) { return x.node->id; }));
  Backpropagation pass(Activity(xs, nodes_since(oldest, {y})));
  pass.add(y, y.graph().call("broadcast_to", {y.graph().scalar(1, y.dtype())}, {{"shape", y.shape()}}));
  pass.run();
  return pass.gradients_of(xs);
}

}  // namespace gibbsflow
