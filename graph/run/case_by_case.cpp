#include "gibbsflow/graph/run/case_by_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>
#include <unordered_set>

#include "gibbsflow/graph/compile/rewrite.h"
#include "gibbsflow/graph/expand/scope.h"
#include "gibbsflow/graph/schedule/cpu_device.h"

namespace gibbsflow {
namespace {

using NodeSet = std::unordered_set<const Node*>;

constexpr const char* mend = "bring the cases to one shape first, with crop_or_pad or resize";

bool reads_varying(const Node& node) { return node.op->reads_data && node.payload_as<Reading>().feed.varies; }

// Those that depend on a varying feed, in the order they were made, which is the same whatever the shapes.
std::vector<const Node*> nodes_after_varying(const Graph& graph) {
  std::vector<const Node*> nodes;
  NodeSet seen;
  for (const Node& node : graph.nodes()) {
    if (reads_varying(node) ||
        std::ranges::any_of(node.inputs, [&](Value input) { return seen.contains(input.node); })) {
      nodes.push_back(*seen.insert(&node).first);
    }
  }
  return nodes;
}

// Expands a batch of one. A fault is harmless if it comes after the front, where such a batch need not work.
std::exception_ptr failure_of(const Recipe& recipe, Expansion& expansion) {
  try {
    recipe(expansion);
    return nullptr;
  } catch (const Error&) {
    return std::current_exception();
  }
}

// The part of the graph that runs case by case.
class Front : public Reading {
 public:
  struct Output {
    size_t position;  // in nodes_after_varying()
    int index;
    Type type;
  };

  Front(const Expansion& expansion, Recipe recipe, const Values& frontier)
      : model_(expansion.model()), situation_(expansion.situation()), recipe_(std::move(recipe)) {
    const std::vector<const Node*> nodes = nodes_after_varying(expansion.graph());
    for (const Value value : frontier) {
      outputs.push_back(
          {static_cast<size_t>(std::ranges::find(nodes, value.node) - nodes.begin()), value.index, value.type()});
    }
    for (const Node* node : reachable(frontier)) {
      if (node->is("parameter") && parameter_name(*node) != counter::cases) parameters.push_back(node->output());
      if (reads_varying(*node)) feed = node->payload_as<Reading>().feed;
      for (const auto& [name, each] : situation_.feeds) {
        if (node->op->reads_data && node->payload_as<Reading>().feed.slot == each.slot) feeds_.push_back(name);
      }
    }
    for (const Variable& variable : expansion.variables) situation_.variables[variable.name] = variable.value.type();
    situation_.batch.reset();
    situation_.other_dimension = [known = expansion.root().dimensions()](const std::string& name) {
      return known.contains(name) ? std::optional(known.at(name)) : std::nullopt;
    };
  }

  // The call's first input lists the cases; the rest are `parameters`.
  void run(const KernelCall& call, int64_t row) const {
    const int64_t place = call.inputs[0] ? call.input<int64_t>(0)[row] : call.first_row + row;
    std::vector<Tensor> cases;
    std::vector<Shape> shapes;
    for (const std::string& name : feeds_) {
      const Feed& each = situation_.feeds.at(name);
      const Tensor one = each.slot->source->read_case(place, each.type.dtype);
      Shape& shape = shapes.emplace_back(one.shape());
      shape.insert(shape.begin(), 1);
      cases.push_back(one.reshaped(shape));
    }
    const std::string where = feed.slot->source->describe_case(place);
    try {
      Compiled compiled = take(shapes);
      for (size_t i = 0; i < cases.size(); ++i) compiled.slots[i]->source = make_source(cases[i], where);
      execute(*compiled.executable, call, row, place);
      for (const auto& slot : compiled.slots) slot->source.reset();
      give_back(std::move(compiled));
    } catch (const DomainError& error) {
      throw DomainError(error.what(), call.first_row + row, error.origin);
    } catch (const Error& error) {
      throw Error(fmt::format("{} (with {}, of shape {})", error.what(), where, to_string(shapes[0])));
    }
  }

  std::vector<Output> outputs;
  Values parameters;

 private:
  struct Compiled {
    std::vector<Shape> shapes;
    std::vector<std::shared_ptr<SourceSlot>> slots;
    std::unique_ptr<Executable> executable;
  };

  // Each case is row 0 of its own run, so its keys are mixed with its place.
  void execute(Executable& executable, const KernelCall& call, int64_t row, int64_t place) const {
    std::list<uint64_t> keys;
    std::vector<void*> inputs, results;
    for (const Node* node : executable.program().parameters()) {
      const std::string& name = parameter_name(*node);
      const auto same = [&](Value value) { return parameter_name(*value.node) == name; };
      void* pointer = const_cast<void*>(call.inputs[1 + std::ranges::find_if(parameters, same) - parameters.begin()]);
      if (name == counter::key || name == counter::seed) {
        pointer = &keys.emplace_back(kernels::scalar::mix(*static_cast<uint64_t*>(pointer), place));
      }
      inputs.push_back(pointer);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      results.push_back(call.output<std::byte>(static_cast<int>(i)) +
                        row * outputs[i].type.bytes() / outputs[i].type.rows());
    }
    executable.run({inputs, results});
  }

  Compiled compile(const std::vector<Shape>& shapes) const {
    Compiled compiled{shapes};
    Situation situation = situation_;
    for (auto& entry : situation.feeds) entry.second.type.shape[0] = 1;
    for (size_t i = 0; i < feeds_.size(); ++i) {
      Feed& each = situation.feeds[feeds_[i]];
      each.type.shape = shapes[i];
      each.slot = compiled.slots.emplace_back(std::make_shared<SourceSlot>());
    }
    Expansion expansion(model_, std::move(situation));
    const std::exception_ptr failure = failure_of(recipe_, expansion);
    const std::vector<const Node*> nodes = nodes_after_varying(expansion.graph());
    Program program{expansion.shared_graph()};
    for (const Output& output : outputs) {
      if (output.position >= nodes.size() && failure) std::rethrow_exception(failure);
      Type wanted = output.type;
      wanted.shape[0] = 1;
      const Node* node = output.position < nodes.size() ? nodes[output.position] : nullptr;
      if (!node || output.index >= std::ssize(node->outputs) || node->outputs[output.index] != wanted) {
        throw Error(fmt::format("this case does not come to the shape {} as the first does; {}",
                                to_string(wanted.shape), mend));
      }
      program.results.push_back(node->output(output.index));
    }
    compiled.executable = make_cpu_device({.threads = 1})->compile(std::move(program));
    return compiled;
  }

  Compiled take(const std::vector<Shape>& shapes) const {
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = std::ranges::find(idle_, shapes, &Compiled::shapes); found != idle_.end()) {
        Compiled compiled = std::move(*found);
        idle_.erase(found);
        return compiled;
      }
    }
    return compile(shapes);
  }

  // Keeps the plans used last, up to a total size of their cases.
  void give_back(Compiled compiled) const {
    constexpr int64_t most_kept_elements = 2'000'000, least_counted = 20'000;
    const std::lock_guard lock(mutex_);
    idle_.push_front(std::move(compiled));
    int64_t total = 0;
    idle_.remove_if([&](const Compiled& each) {
      return (total += std::max(least_counted, element_count(each.shapes[0]))) > most_kept_elements;
    });
  }

  Model model_;
  Situation situation_;
  Recipe recipe_;
  std::vector<std::string> feeds_;
  mutable std::mutex mutex_;
  mutable std::list<Compiled> idle_;
};

const Front& front_of(const Node& node) { return static_cast<const Front&>(node.payload_as<Reading>()); }

const Op& case_by_case() {
  static const Op op{
      .name = "case_by_case",
      .inputs = {{"cases", Port::any, Port::optional}, {"parameters", Port::any, Port::list}},
      .shape =
          [](const Node& node) {
            std::vector<Type> types;
            for (const Front::Output& output : front_of(node).outputs) types.push_back(output.type);
            return types;
          },
      .rows = [](const Node&) { return RowRule{RowRule::map, {true}}; },
      .cpu =
          [](const Node& node, int64_t) {
            return Kernel{[&front = front_of(node)](const KernelCall& call) {
              for (int64_t row = 0; row < call.rows; ++row) front.run(call, row);
            }};
          },
      .cost = [](const Node& node) { return 30 * static_cast<double>(front_of(node).feed.type.size()); },
      .reads_data = true,
  };
  return op;
}

// Whether a node of one expansion and its twin in another differ in their shapes, or are different constants.
bool differ(const Node& node, const Node& twin) {
  const Tensor *constant = constant_of(node.output()), *other = constant_of(twin.output());
  return node.outputs != twin.outputs ||
         (constant && (!other || std::memcmp(constant->data(), other->data(), constant->type().bytes()) != 0));
}

// The front runs as batches of one, so a number that follows the size of the batch would be wrong there.
void reject_uses_of_batch_size(const Expansion& expansion, const Recipe& recipe, const Values& frontier) {
  Situation single = expansion.situation();
  if (single.batch) single.batch = 1;
  for (auto& entry : single.feeds) entry.second.type.shape[0] = 1;
  Expansion second(expansion.model(), std::move(single));
  failure_of(recipe, second);
  const std::deque<Node>& twins = second.graph().nodes();
  for (const Node* node : reachable(frontier)) {
    if (!constant_of(node->output()) || node->id >= std::ssize(twins) || !differ(*node, twins[node->id])) continue;
    throw node->origin->error(fmt::format("it uses the number of cases while their shapes differ; {}", mend));
  }
}

// Larger cases, so that every window still fits, and either tall or wide, so that keeping the aspect shows too.
Situation with_other_shapes(Situation situation, bool tall) {
  for (auto& [name, feed] : situation.feeds) {
    if (!feed.varies) continue;
    const Shape stored = feed.slot->source->shape();
    Shape& shape = feed.type.shape;
    const int64_t side = *std::max_element(shape.begin() + 1, shape.end()) + 11;
    bool longer = !tall;
    for (size_t axis = 0; axis < stored.size(); ++axis) {
      if (stored[axis] == Source::varies) shape[axis] = (longer = !longer) ? side + side / 3 : side;
    }
  }
  return situation;
}

// Expands the recipe again for cases of other shapes, and returns the nodes that come out differently.
NodeSet find_varying(const Expansion& expansion, const Recipe& recipe, const Values& results) {
  const std::vector<const Node*> nodes = reachable(results);
  NodeSet varying;
  for (const bool tall : {false, true}) {
    Expansion other(expansion.model(), with_other_shapes(expansion.situation(), tall));
    const std::vector<const Node*> twins = reachable(recipe(other).results);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (i >= twins.size() || twins[i]->op != nodes[i]->op) {
        throw nodes[i]->origin->error(
            fmt::format("an \"if\" cannot depend on a dimension that varies by case; {}", mend));
      }
      if (differ(*nodes[i], *twins[i])) varying.insert(nodes[i]);
    }
  }
  return varying;
}

// In the front, each row must need only the same row of whatever comes from the data.
void reject_mixing(const Values& frontier, const NodeSet& varying) {
  NodeSet per_case;
  for (const Node* node : reachable(frontier)) {
    if (node->op->reads_data || (node->is("loop_value") && varying.contains(node))) per_case.insert(node);
    const RowRule rule = row_rule(*node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (!per_case.contains(node->inputs[i].node)) continue;
      per_case.insert(node);
      if (node->is("loop") || (rule.kind == RowRule::map && i < rule.split.size() && rule.split[i])) continue;
      throw node->origin->error(fmt::format("{} mixes cases whose shapes differ; {}", node->op->name, mend));
    }
  }
}

}  // namespace

Computation run_case_by_case_where_needed(Expansion& expansion, const Recipe& recipe) {
  Computation computation = recipe(expansion);
  const auto& feeds = expansion.situation().feeds;
  const auto feed = std::ranges::find_if(feeds, [](const auto& entry) { return entry.second.varies; });
  if (feed == feeds.end()) return computation;

  const NodeSet varying = find_varying(expansion, recipe, computation.results);
  const auto in_front = [&](const Node& node) {
    return varying.contains(&node) ||
           std::ranges::any_of(node.inputs, [&](Value input) { return varying.contains(input.node); });
  };
  Values used = computation.results, frontier;
  for (const Node* node : reachable(computation.results, in_front))
    used.insert(used.end(), node->inputs.begin(), node->inputs.end());
  const std::vector<const Node*> after_varying = nodes_after_varying(expansion.graph());
  for (const Value value : used) {
    if (!value || !in_front(*value.node) || std::ranges::count(frontier, value) > 0) continue;
    if (varying.contains(value.node))
      throw value.node->origin->error(fmt::format("its shape varies by case; {}", mend));
    if (value.rank() == 0 || value.shape()[0] != feed->second.type.rows() || !value.node->loops.empty() ||
        std::ranges::count(after_varying, value.node) == 0) {
      throw value.node->origin->error(
          fmt::format("it combines, repeats or learns from cases of different shapes; {}", mend));
    }
    frontier.push_back(value);
  }
  if (frontier.empty()) return computation;
  if (feed->second.type.rows() > 1) reject_mixing(frontier, varying);
  reject_uses_of_batch_size(expansion, recipe, frontier);
  const auto front = std::make_shared<Front>(expansion, recipe, frontier);
  Values inputs = front->parameters;
  inputs.insert(inputs.begin(), expansion.situation().batch ? expansion.counter(counter::cases) : Value{});
  const OriginGuard guard(expansion.graph(), frontier[0].node->origin);
  const Values stacked = expansion.graph().apply(case_by_case(), inputs, {}, std::shared_ptr<const Reading>(front));
  computation.results = rewrite(computation.results, [&](const Node& node, Values new_inputs) {
    Values outputs = in_front(node) ? node.values() : keep_or_reapply(node, std::move(new_inputs));
    for (Value& output : outputs) {
      const auto found = std::ranges::find(frontier, output);
      if (found != frontier.end()) output = stacked[found - frontier.begin()];
    }
    return outputs;
  });
  return computation;
}

}  // namespace gibbsflow
