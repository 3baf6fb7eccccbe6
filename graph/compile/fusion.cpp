#include "gibbsflow/graph/compile/fusion.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include "gibbsflow/graph/core/elementwise.h"

namespace gibbsflow {
namespace {

// Bounds the interpreter's registers, and the source of a generated kernel.
constexpr int longest_chain = 64;

struct Group {
  std::vector<const Node*> members;
  Values outputs;
};

}  // namespace

// A node's height is the most edges that cannot be fused on any path from it to a result. Neighbours of equal height
// are joined; since every other edge leads strictly downwards, no cycle can form.
Values fuse_elementwise(const Program& program) {
  Graph& graph = *program.graph;
  const std::vector<const Node*> nodes = reachable(program.results);
  const std::unordered_set<const Node*> steady = program.steady_nodes();
  const auto fusable = [&](const Node& input, const Node& user) {
    const bool cheap_to_repeat = input.op->is_copy();
    return input.op->function && user.op->function && input.outputs == user.outputs && input.loops == user.loops &&
           (steady.contains(&input) == steady.contains(&user) || cheap_to_repeat);
  };

  std::vector<int> height(graph.nodes().size()), chain(height.size()), leader(height.size());
  for (const Node* node : nodes | std::views::reverse) {
    for (const Value input : node->inputs) {
      if (!input) continue;
      const bool joined = fusable(*input.node, *node) && chain[node->id] < longest_chain;
      const std::pair offer{height[node->id] + (joined ? 0 : 1), joined ? chain[node->id] + 1 : 0};
      const int id = input.node->id;
      std::tie(height[id], chain[id]) = std::max(std::pair{height[id], chain[id]}, offer);
    }
  }

  std::iota(leader.begin(), leader.end(), 0);
  const auto group_of = [&](const Node* node) {
    int id = node->id;
    while (leader[id] != id) id = leader[id] = leader[leader[id]];
    return id;
  };
  for (const Node* node : nodes) {
    for (const Value input : node->inputs) {
      if (input && height[input.node->id] == height[node->id]) leader[group_of(input.node)] = group_of(node);
    }
  }

  std::unordered_set<Value, ValueHash> escaping(program.results.begin(), program.results.end());
  for (const Node* node : nodes) {
    for (const Value input : node->inputs) {
      if (input && group_of(input.node) != group_of(node)) escaping.insert(input);
    }
  }
  std::map<std::pair<int, int>, Group> groups;  // highest first, which is an order of dependence
  for (const Node* node : nodes) {
    Group& group = groups[{-height[node->id], group_of(node)}];
    group.members.push_back(node);
    for (const Value output : node->values()) {
      if (escaping.contains(output) || !node->op->function) group.outputs.push_back(output);
    }
  }

  ValueMap<Value> changed;
  const auto translate = [&](Values values) {
    for (Value& value : values) value = value ? changed.at(value) : value;
    return values;
  };
  for (const Group& group : groups | std::views::values) {
    const Node& last = *group.members.back();
    Values outputs;
    if (last.op->function) {
      const OriginGuard guard(graph, last.origin);
      const auto fusion = std::make_shared<Fusion>(fuse(group.members, group.outputs));
      outputs = graph.apply(graph.registry().at("fused"), translate(fusion->inputs), {}, fusion);
    } else {
      outputs = graph.reapply(last, translate(last.inputs));
    }
    for (size_t i = 0; i < outputs.size(); ++i) changed[group.outputs[i]] = outputs[i];
  }
  return translate(program.results);
}

}  // namespace gibbsflow
