#include "gibbsflow/graph/core/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "gibbsflow/graph/core/elementwise.h"
#include "gibbsflow/graph/core/registry.h"

namespace gibbsflow {
namespace {

// An Error that already starts with the name of the op that the user called.
class OpError : public Error {
 public:
  OpError(const Op& op, const std::string& cause) : Error(op.name + ": " + cause), cause(cause) {}

  std::string cause;
};

bool is_literal(Value value) { return value.node->is("literal"); }

Json complete_attributes(const Op& op, const Json& given) {
  Json complete = given.is_null() ? Json(Json::Object{}) : given;
  for (const Attribute& attribute : op.attributes) {
    const Json& value = complete[attribute.name];
    if (value.is_null()) {
      if (attribute.required) throw Error(fmt::format("the attribute \"{}\" must be given", attribute.name));
      complete.set(attribute.name, attribute.fallback);
    } else if (attribute.fallback.is_bool() && value.is_number()) {
      complete.set(attribute.name, value.number() != 0);
    } else if (!attribute.choices.empty() && std::ranges::count(attribute.choices, value.string(attribute.name)) == 0) {
      throw Error(fmt::format("{} cannot be \"{}\"{}", attribute.name, value.string(),
                              suggest(value.string(), attribute.choices, "choices")));
    }
  }
  return complete;
}

void complete_inputs(const Op& op, Values& inputs) {
  const bool has_list = !op.inputs.empty() && op.inputs.back().count == Port::list;
  const size_t fixed = op.inputs.size() - (has_list ? 1 : 0);
  if (inputs.size() > fixed && !has_list && !op.draws) {
    throw Error(fmt::format("{} inputs are too many; it takes {}", inputs.size(), fixed));
  }
  inputs.resize(std::max(inputs.size(), fixed));
  for (size_t i = 0; i < fixed; ++i) {
    if (!inputs[i] && op.inputs[i].count == Port::one) {
      throw Error(fmt::format("the input \"{}\" must be given", op.inputs[i].name));
    }
  }
}

std::vector<int> enclosing_loops(const Node& node) {
  std::vector<int> loops;
  for (const Value input : node.inputs) {
    if (input) loops.insert(loops.end(), input.node->loops.begin(), input.node->loops.end());
  }
  if (node.is("loop_value")) loops.push_back(static_cast<int>(node.attribute("loop").integer()));
  if (node.is("loop")) std::erase(loops, node.attribute("loop").integer());
  std::ranges::sort(loops);
  loops.erase(std::unique(loops.begin(), loops.end()), loops.end());
  return loops;
}

}  // namespace

bool Node::is(std::string_view op_name) const { return op->name == op_name; }

bool Node::has_no_elements() const {
  return std::ranges::all_of(outputs, [](const Type& type) { return type.size() == 0; });
}

Values Graph::apply(const Op& op, Values inputs, const Json& attributes, std::shared_ptr<const void> payload) {
  try {
    complete_inputs(op, inputs);
    Node node{&op, std::move(inputs), complete_attributes(op, attributes), std::move(payload), {}, origin, {}, this};
    const auto scalar_literal = [](Value input) { return input && is_literal(input) && input.rank() == 0; };
    if (op.function && !op.is_copy() && std::ranges::all_of(node.inputs, scalar_literal)) {
      return {literal(evaluate_on_literals(node))};
    }
    convert_inputs(op, node.inputs);
    return op.define ? op.define(node) : add(std::move(node));
  } catch (const OpError& error) {
    throw OpError(op, error.cause);
  } catch (const Error& error) {
    if (error.located()) throw;
    throw OpError(op, error.what());
  }
}

Values Graph::add(Node node) {
  node.outputs = node.op->shape(node);
  for (const Type& type : node.outputs) element_count(type.shape);
  node.loops = enclosing_loops(node);
  if (interceptor) {
    if (Values replacement = interceptor(node); !replacement.empty()) return replacement;
  }
  if (nodes_.size() >= max_nodes) throw Error(fmt::format("the graph expands to more than {} operations", max_nodes));
  node.id = static_cast<int>(nodes_.size());
  return nodes_.emplace_back(std::move(node)).values();
}

// float64 is contagious; literals adapt, and so does int64 beside a float.
void Graph::convert_inputs(const Op& op, Values& inputs) {
  const auto kind = [&](size_t i) { return op.draws && i >= op.inputs.size() ? Port::any : op.port(i).kind; };
  bool real = false, wide = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || (kind(i) != Port::real && kind(i) != Port::number)) continue;
    real |= kind(i) == Port::real || inputs[i].dtype() != DType::int64;
    wide |= inputs[i].dtype() == DType::float64 && !is_literal(inputs[i]);
  }
  const DType common = wide ? DType::float64 : real ? DType::float32 : DType::int64;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || kind(i) == Port::any) continue;
    if (kind(i) != Port::index) {
      inputs[i] = cast(inputs[i], common);
    } else if (inputs[i].dtype() == DType::int64) {
      inputs[i] = settle(inputs[i]);
    } else {
      inputs[i] = call("whole_numbers", {inputs[i]}, {{"what", op.name + "'s " + op.port(i).name}});
    }
  }
}

Values Graph::reapply(const Node& node, Values inputs) {
  const OriginGuard guard(*this, node.origin);
  return apply(*node.op, std::move(inputs), node.attributes, node.payload);
}

Value Graph::call(std::string_view op, Values inputs, Json::Object attributes) {
  return apply(registry_.at(op), std::move(inputs), std::move(attributes))[0];
}

Value Graph::constant(Tensor tensor) {
  return apply(registry_.at("constant"), {}, {}, std::make_shared<Tensor>(std::move(tensor)))[0];
}

Value Graph::scalar(double number, DType dtype) { return constant(Tensor::from<double>({}, {number}).as(dtype)); }

Value Graph::literal(Tensor tensor) {
  return apply(registry_.at("literal"), {}, {}, std::make_shared<Tensor>(std::move(tensor)))[0];
}

Value Graph::literal(double number) { return literal(Tensor::from<double>({}, {number})); }

Value Graph::settle(Value value) {
  if (!is_literal(value)) return value;
  return cast(value, value.dtype() == DType::int64 ? DType::int64 : DType::float32);
}

Value Graph::cast(Value value, DType dtype) {
  if (is_literal(value)) return constant(constant_of(value)->as(dtype));
  return value.dtype() == dtype ? value : call("cast", {value}, {{"dtype", to_string(dtype)}});
}

const Tensor* constant_of(Value value) {
  return value.node->is("constant") || is_literal(value) ? &value.node->payload_as<Tensor>() : nullptr;
}

std::vector<const Node*> reachable(const Values& results, const std::function<bool(const Node&)>& stop) {
  std::vector<const Node*> found;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Values& values) {
    for (const Value value : values) {
      if (value && seen.insert(value.node).second && !(stop && stop(*value.node))) found.push_back(value.node);
    }
  };
  visit(results);
  for (size_t next = 0; next < found.size();) visit(found[next++]->inputs);
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

}  // namespace gibbsflow
