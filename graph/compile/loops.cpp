#include "gibbsflow/graph/compile/loops.h"

#include <algorithm>
#include <unordered_set>

#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow {
namespace {

using ValueSet = std::unordered_set<Value, ValueHash>;

// A loop's output needs its result, and a carried value needs its initial and next values.
ValueSet live_values(const Values& results) {
  ValueMap<Values> needs;
  for (const Node* node : reachable(results)) {
    if (!node->is("loop")) continue;
    const Loop loop = Loop::of(*node);
    const Values last = loop.results();
    for (const Value output : node->values()) needs[output] = {last[output.index]};
    for (size_t i = 0; i < loop.carried.size(); ++i) needs[loop.carried[i]] = {loop.initial[i], loop.next[i]};
  }
  ValueSet live;
  for (Values pending = results; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value || !live.insert(value).second) continue;
    const auto special = needs.find(value);
    const Values& needed = special == needs.end() ? value.node->inputs : special->second;
    pending.insert(pending.end(), needed.begin(), needed.end());
  }
  return live;
}

// For each body value that is some f(carried), the body value f(next), where both exist.
ValueMap<Value> find_successors(const Loop& loop, const std::vector<const Node*>& body, Simplifier& simplifier) {
  ValueMap<Value> successors;
  for (size_t i = 0; i < loop.carried.size(); ++i) successors[loop.carried[i]] = loop.next[i];
  const std::unordered_set<const Node*> in_body(body.begin(), body.end());
  for (const Node* node : body) {
    if (node->innermost_loop() != loop.id || node->inputs.empty()) continue;
    Values inputs = node->inputs;
    const bool known = std::ranges::all_of(inputs, [&](Value& input) {
      if (!input || input.node->innermost_loop() < loop.id) return true;
      const auto found = successors.find(input);
      if (found != successors.end()) input = found->second;
      return found != successors.end();
    });
    const Node* twin = known ? simplifier.find(*node, inputs) : nullptr;
    if (twin == nullptr || twin == node || !in_body.contains(twin)) continue;
    for (const Value output : node->values()) successors[output] = twin->output(output.index);
  }
  return successors;
}

Values carry_over_in(const Loop& loop, Simplifier& simplifier) {
  Graph& graph = loop.carried[0].graph();
  const std::vector<const Node*> body = loop.nodes();
  ValueMap<Value> successors = find_successors(loop, body, simplifier);
  // What is itself a successor has to be computed in any case.
  ValueSet targets;
  for (const auto& entry : successors) targets.insert(entry.second);
  const auto saved = [&](Value value) {
    return successors.contains(value) && !targets.contains(value) && !value.node->is("loop_value");
  };
  const auto saved_node = [&](const Node& node) { return saved(node.output()); };

  Values frontier;
  const auto note = [&](const Values& values) {
    for (const Value value : values) {
      if (value && saved(value) && std::ranges::count(frontier, value) == 0) frontier.push_back(value);
    }
  };
  note(loop.results());
  for (const Node* node : body) {
    if (!saved_node(*node)) note(node->inputs);
  }
  // Element-wise work costs no more than carrying its result.
  const auto costly = [](const Node* node) { return !node->op->function && !node->op->view; };
  if (std::ranges::none_of(reachable(frontier, std::not_fn(saved_node)), costly)) return loop.apply(graph);

  Loop longer = loop;
  ValueMap<Value> carriers;
  const Values first = substitute(loop, frontier, loop.initial);
  for (size_t i = 0; i < frontier.size(); ++i) {
    const int unused_index = static_cast<int>(graph.nodes().size());
    longer.carried.push_back(carriers[frontier[i]] = loop_value(graph, loop.id, unused_index, frontier[i].type()));
    longer.initial.push_back(first[i]);
    longer.next.push_back(successors[frontier[i]]);
  }
  const Values results = rewrite(longer.results(), [&](const Node& node, Values inputs) {
    Values outputs = saved_node(node) ? node.values() : keep_or_reapply(node, std::move(inputs));
    for (const Value output : node.values()) {
      if (carriers.contains(output)) outputs[output.index] = carriers[output];
    }
    return outputs;
  });
  longer.set_results(results);
  Values outputs = longer.apply(graph);
  outputs.erase(outputs.begin() + std::ssize(loop.next), outputs.begin() + std::ssize(longer.next));
  return outputs;
}

}  // namespace

Values prune_loops(const Values& results) {
  const ValueSet live = live_values(results);
  return rewrite(results, [&](const Node& node, Values inputs) {
    Values old_outputs = node.values();
    if (std::ranges::none_of(old_outputs, [&](Value output) { return live.contains(output); })) return old_outputs;
    if (!node.is("loop")) return keep_or_reapply(node, std::move(inputs));

    const Loop loop = Loop::of(node, inputs);
    const Values last = loop.results();
    Loop pruned{loop.id, loop.count};
    std::vector<size_t> kept;
    const auto carried = [&](size_t i) { return i < loop.carried.size() && live.contains(loop.carried[i]); };
    for (size_t i = 0; i < loop.carried.size(); ++i) {
      if (!carried(i)) continue;
      pruned.carried.push_back(loop.carried[i]);
      pruned.initial.push_back(loop.initial[i]);
      pruned.next.push_back(loop.next[i]);
      kept.push_back(i);
    }
    for (size_t i = 0; i < last.size(); ++i) {
      if (carried(i) || !live.contains(old_outputs[i])) continue;
      pruned.extras.push_back(last[i]);
      kept.push_back(i);
    }
    // With nothing carried, only the last iteration counts.
    const Values outputs =
        pruned.carried.empty()
            ? substitute(pruned, pruned.extras, {}, node.graph->constant(Tensor::from<int64_t>({}, {loop.count - 1})))
            : pruned.apply(*node.graph);
    Values placed(last.size());
    for (size_t i = 0; i < kept.size(); ++i) placed[kept[i]] = outputs[i];
    return placed;
  });
}

Values carry_over(const Values& results, Simplifier& simplifier) {
  return rewrite(results, [&](const Node& node, Values inputs) {
    if (!node.is("loop")) return keep_or_reapply(node, std::move(inputs));
    return carry_over_in(Loop::of(node, inputs), simplifier);
  });
}

}  // namespace gibbsflow
