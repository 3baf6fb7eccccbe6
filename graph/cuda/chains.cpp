#include "gibbsflow/graph/cuda/chains.h"

#include <algorithm>
#include <unordered_set>

#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow::cuda {
namespace {

constexpr size_t most_heads = 4;

bool is_elementwise(const Node& node) { return node.op->function || node.is("fused"); }

bool is_split(const Node& member, Value input, size_t position) {
  if (is_elementwise(member)) position = std::ranges::find(member.inputs, input) - member.inputs.begin();
  const RowRule rule = row_rule(member);
  return position < rule.split.size() && rule.split[position];
}

bool runs_by_rows(const Node& node) {
  const RowRule rule = row_rule(node);
  return rule.kind == RowRule::map && (is_elementwise(node) || std::ranges::count(rule.split, true) > 0);
}

Op chain_op(bool view, bool reads_data) {
  Op op{.name = "chain", .inputs = {{"inputs", Port::any, Port::list}}, .view = view, .reads_data = reads_data};
  op.shape = [](const Node& node) {
    std::vector<Type> types;
    for (const Value output : node.payload_as<Chain>().outputs) types.push_back(output.type());
    return types;
  };
  op.rows = [](const Node& node) { return node.payload_as<Chain>().rule; };
  op.cost = [](const Node& node) {
    double cost = 0;
    for (const Node* member : node.payload_as<Chain>().members())
      cost += member->op->cost ? member->op->cost(*member) : 0;
    return cost;
  };
  return op;
}

class Former {
 public:
  Former(const Program& program, const std::function<bool(const Node&)>& runs_on_device)
      : program_(program), nodes_(reachable(program.results)), steady_(program.steady_nodes()) {
    for (const Value result : program.results) users_[result].push_back(nullptr);
    for (const Node* node : nodes_) {
      for (const Value input : node->inputs) users_[input].push_back(node);
    }
    for (const Node* node : nodes_) {
      if (is_elementwise(*node)) {
        start_with_tail(*node);
      } else if (node->op->cuda.each) {
        follow(*node);
      } else if (node->op->cpu || node->op->cuda.kernel) {
        chains_[node] = {.heads = {node}, .on_host = !runs_on_device(*node)};
      }
    }
  }

  Program form() {
    Program formed = program_;
    for (const Node* node : nodes_) {
      if (const auto chain = chains_.find(node); chain != chains_.end()) {
        add(*node, chain->second);
      } else if (!leaders_.contains(node)) {
        const Values outputs = keep_or_reapply(*node, translate(node->inputs));
        for (const Value output : node->values()) changed_[output] = outputs[output.index];
      } else if (node->op->view) {
        changed_[node->output()] = changed_[node->inputs[0]];
      }
    }
    formed.results = translate(program_.results);
    return formed;
  }

 private:
  void start_with_tail(const Node& node) {
    Fusion fusion = node.is("fused") ? node.payload_as<Fusion>() : fuse({&node}, {node.output()});
    if (node.is("fused")) fusion.inputs = node.inputs;
    Chain chain;
    for (const Value input : fusion.inputs) {
      const Node& head = *input.node;
      if (head.op->cuda.takes_epilogue && users_[input].size() == 1 && input.type() == node.outputs[0] &&
          head.loops == node.loops && steady_.contains(&head) == steady_.contains(&node) &&
          chain.heads.size() < most_heads) {
        chain.heads.push_back(&head);
        chains_.erase(&head);
        leaders_[&head] = &node;
      }
    }
    chain.tail = {&node, std::move(fusion)};
    chains_[&node] = std::move(chain);
  }

  void follow(const Node& node) {
    const Node* source = node.inputs[0].node;
    if (source->op->view && leaders_.contains(source)) source = leaders_[source];
    if (is_elementwise(*source) && steady_.contains(source) == steady_.contains(&node)) {
      chains_[source].followers.push_back(&node);
      leaders_[&node] = source;
    } else {
      chains_[&node] = {.followers = {&node}};
    }
  }

  bool is_stored(Value value, const Chain& chain) {
    return std::ranges::any_of(users_[value], [&](const Node* user) {
      return std::ranges::count(chain.followers, user) == 0 || (user->op->view && is_stored(user->output(), chain));
    });
  }

  void add(const Node& leader, Chain chain) {
    const std::vector<const Node*> members = chain.members();
    const bool by_rows =
        !chain.on_host && std::ranges::all_of(members, [](const Node* each) { return runs_by_rows(*each); });
    chain.rule.kind = by_rows ? RowRule::map : RowRule::whole;
    for (const Node* member : members) {
      for (size_t i = 0; i < member->inputs.size(); ++i) {
        const Value input = member->inputs[i];
        if (!input || std::ranges::count(members, input.node) > 0 || chain.port_of(*member, input, i)) continue;
        chain.inputs.push_back(input);
        chain.rule.split.push_back(by_rows && is_split(*member, input, i));
      }
      for (const Value output : member->values()) {
        const bool passes_on = chain.tail && (member->op->view || std::ranges::count(chain.heads, member) > 0);
        if (!passes_on && (!chain.tail || is_stored(output, chain))) chain.outputs.push_back(output);
      }
    }
    static const Op plain = chain_op(false, false), check = chain_op(true, false), reader = chain_op(false, true);
    Graph& graph = *program_.graph;
    const OriginGuard guard(graph, leader.origin);
    const auto payload = std::make_shared<Chain>(std::move(chain));
    const Values outputs = graph.apply(leader.op->view         ? check
                                       : leader.op->reads_data ? reader
                                                               : plain,
                                       translate(payload->inputs), {}, payload);
    for (size_t i = 0; i < outputs.size(); ++i) changed_[payload->outputs[i]] = outputs[i];
  }

  Values translate(Values values) {
    for (Value& value : values) value = value ? changed_.at(value) : value;
    return values;
  }

  const Program& program_;
  std::vector<const Node*> nodes_;
  std::unordered_set<const Node*> steady_;
  ValueMap<std::vector<const Node*>> users_;
  std::unordered_map<const Node*, Chain> chains_;         // by leader: the tail, if there is one
  std::unordered_map<const Node*, const Node*> leaders_;  // of the other members
  ValueMap<Value> changed_;
};

}  // namespace

std::vector<const Node*> Chain::members() const {
  std::vector<const Node*> all = heads;
  if (tail) all.push_back(tail->node);
  all.insert(all.end(), followers.begin(), followers.end());
  return all;
}

std::optional<size_t> Chain::port_of(const Node& member, Value input, size_t position) const {
  const bool split = rule.kind == RowRule::map && is_split(member, input, position);
  for (size_t port = 0; port < inputs.size(); ++port) {
    if (inputs[port] == input && rule.split[port] == split) return port;
  }
  return std::nullopt;
}

Value Chain::source_of(Value value) const {
  while (std::ranges::count(followers, value.node) > 0) value = value.node->inputs[0];
  return value;
}

const Chain* chain_of(const Node& node) { return node.is("chain") ? &node.payload_as<Chain>() : nullptr; }

Program form_chains(const Program& program, const std::function<bool(const Node&)>& runs_on_device) {
  return Former(program, runs_on_device).form();
}

}  // namespace gibbsflow::cuda
