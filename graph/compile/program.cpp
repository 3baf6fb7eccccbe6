#include "gibbsflow/graph/compile/program.h"

#include <algorithm>
#include <ranges>

#include "gibbsflow/graph/compile/fusion.h"
#include "gibbsflow/graph/compile/loops.h"
#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow {
namespace {

Value copy_of(Value value) { return value.graph().call("cast", {value}, {{"dtype", to_string(value.dtype())}}); }

// A large batch is read again by each of its users, tile by tile, instead of being held whole between them.
Values stream_large_reads(const Values& results) {
  constexpr size_t largest_held = size_t{16} << 20;
  const auto read_again = [](Value value) {
    const Value storage = value ? storage_of(value) : value;
    if (!storage || !storage.node->is("read") || storage.type().bytes() <= largest_held) return value;
    std::vector<const Node*> views;
    for (; value != storage; value = value.node->inputs[0]) views.push_back(value.node);
    value = storage.graph().reapply(*storage.node, storage.node->inputs)[0];
    for (const Node* view : views | std::views::reverse) value = view->graph->reapply(*view, {value})[0];
    return value;
  };
  return rewrite(results, [&](const Node& node, Values inputs) {
    if (!node.op->view) {
      for (Value& input : inputs) input = read_again(input);
    }
    return keep_or_reapply(node, std::move(inputs));
  });
}

// Loops copy their next values one after another, which must not overwrite a value that is yet to be copied.
Values separate_carried_values(const Values& results) {
  return rewrite(results, [](const Node& node, Values inputs) {
    if (!node.is("loop")) return keep_or_reapply(node, std::move(inputs));
    Loop loop = Loop::of(node, inputs);
    for (Value& next : loop.next) {
      if (std::ranges::count(loop.carried, storage_of(next)) > 0) next = copy_of(next);
    }
    return loop.apply(*node.graph);
  });
}

void separate_results(Program& program) {
  const std::unordered_set<const Node*> steady = program.steady_nodes();
  std::unordered_set<Value, ValueHash> taken;
  for (Value& result : program.results) {
    const Value storage = storage_of(result);
    const OriginGuard guard(*program.graph, result.node->origin);
    if (steady.contains(storage.node) || storage.node->is("parameter") || !taken.insert(storage).second) {
      result = copy_of(result);
    }
  }
}

}  // namespace

std::vector<const Node*> Program::parameters() const {
  std::vector<const Node*> nodes = reachable(results);
  std::erase_if(nodes, [](const Node* node) { return !node->is("parameter"); });
  return nodes;
}

// The nodes that write results run every time, since the results' memory changes. A loop's body runs with its loop.
std::unordered_set<const Node*> Program::steady_nodes() const {
  std::unordered_set<const Node*> writers, found;
  for (const Value result : results) writers.insert(storage_of(result).node);
  for (const Node* node : reachable(results)) {
    const bool leaf = node->is("constant") || (node->is("parameter") && steady.contains(parameter_name(*node)));
    const auto is_steady = [&](Value input) { return !input || found.contains(input.node); };
    if (leaf || (!node->is("parameter") && !node->is("loop_value") && !node->op->reads_data &&
                 !writers.contains(node) && std::ranges::all_of(node->inputs, is_steady))) {
      found.insert(node);
    }
  }
  return found;
}

Value storage_of(Value value) {
  while (value.node->op->view) value = value.node->inputs[0];
  return value;
}

Program prepare(Program program, const Lowering& lower, bool optimize) {
  if (optimize) {
    {
      Simplifier simplifier(*program.graph);
      program.results = carry_over(prune_loops(simplifier.copy(program.results)), simplifier);
      program.results = rewrite(program.results, [&](const Node& node, Values inputs) {
        const Values same = keep_or_reapply(node, std::move(inputs));
        const Values lowered = same[0].node->op == node.op ? lower(*same[0].node) : Values{};
        return lowered.empty() ? same : lowered;
      });
      program.results = prune_loops(program.results);
    }
    program.results = stream_large_reads(program.results);
    program.results = fuse_elementwise(program);
  }
  program.results = separate_carried_values(program.results);
  separate_results(program);
  return program;
}

}  // namespace gibbsflow
