#include "gibbsflow/graph/core/structural.h"

#include <fmt/format.h>

#include <algorithm>

namespace gibbsflow {
namespace {

std::vector<Type> same_type(const Node& node) { return {node.inputs[0].type()}; }
std::vector<Type> payload_type(const Node& node) { return {node.payload_as<Type>()}; }
std::vector<Type> tensor_type(const Node& node) { return {node.payload_as<Tensor>().type()}; }
Values same_gradient(const Backward& back) { return {back.gradient()}; }
Values first_input(const Node& node) { return {node.inputs[0]}; }

Kernel conversion_kernel(const Node& node, int64_t /*max_rows*/) {
  return {[from = node.inputs[0].dtype(), to = node.outputs[0].dtype, row_size = node.outputs[0].row_size()](
              const KernelCall& call) { convert(call.inputs[0], from, call.outputs[0], to, call.rows * row_size); }};
}

std::vector<Type> loop_types(const Node& node) {
  std::vector<Type> types;
  for (const Value result : Loop::of(node).results()) types.push_back(result.type());
  return types;
}

}  // namespace

void add_structural_ops(Registry& registry) {
  registry.add({.name = "constant", .shape = tensor_type});
  registry.add({.name = "literal", .shape = tensor_type});
  registry.add({.name = "parameter", .shape = payload_type});
  registry.add({.name = "loop_value", .shape = payload_type});
  registry.add({.name = "loop", .inputs = {{"parts", Port::any, Port::list}}, .shape = loop_types});
  registry.add({.name = "identity",
                .inputs = {{"x", Port::number}},
                .shape = same_type,
                .gradient = same_gradient,
                .rows = all_by_rows,
                .simplify = first_input,
                .view = true});
  registry.add({.name = "stop_gradient",
                .family = "Formulas",
                .doc = "x itself, but no gradient passes back through it.",
                .inputs = {{"x", Port::number}},
                .shape = same_type,
                .rows = all_by_rows,
                .simplify = first_input,
                .stops_gradient = true,
                .view = true});
  // To its own type, a cast is a copy.
  registry.add({
      .name = "cast",
      .inputs = {{"x", Port::any}},
      .shape =
          [](const Node& node) {
            return std::vector<Type>{{*parse_dtype(node.attribute("dtype").string()), node.inputs[0].shape()}};
          },
      .gradient =
          [](const Backward& back) { return Values{back.node.graph->cast(back.gradient(), back.input(0).dtype())}; },
      .rows = all_by_rows,
      .cpu = conversion_kernel,
      .cuda = {.each =
                   [](const Node& node) {
                     return fmt::format("out0[i] = scalar::convert<{}>(value);", cuda_type(node.outputs[0].dtype));
                   }},
  });
}

Value parameter(Graph& graph, const std::string& name, Type type) {
  const Json attributes = Json::Object{{"name", name}};
  return graph.apply(graph.registry().at("parameter"), {}, attributes, std::make_shared<Type>(std::move(type)))[0];
}

const std::string& parameter_name(const Node& node) { return node.attribute("name").string(); }

Value distinct(Value value) { return value.graph().call("identity", {value}); }

Value require_finite(Value value, const std::string& what, bool trains) {
  return value.dtype() == DType::int64
             ? value
             : value.graph().call("require_finite", {value}, {{"what", what}, {"trains", trains}});
}

Value loop_value(Graph& graph, int loop, int index, Type type) {
  const Json attributes = Json::Object{{"loop", loop}, {"index", index}};
  return graph.apply(graph.registry().at("loop_value"), {}, attributes, std::make_shared<Type>(std::move(type)))[0];
}

Loop Loop::of(const Node& node, const Values& inputs) {
  const int64_t carried = node.attribute("carried").integer();
  const auto part = [&](int64_t index) { return inputs.begin() + index * carried; };
  return {static_cast<int>(node.attribute("loop").integer()),
          node.attribute("count").integer(),
          {part(0), part(1)},
          {part(1), part(2)},
          {part(2), part(3)},
          {part(3), inputs.end()}};
}

Values Loop::apply(Graph& graph) const {
  Values inputs;
  for (const Values* part : {&carried, &initial, &next, &extras}) {
    inputs.insert(inputs.end(), part->begin(), part->end());
  }
  return graph.apply(graph.registry().at("loop"), std::move(inputs),
                     Json::Object{{"loop", id}, {"count", count}, {"carried", carried.size()}});
}

Values Loop::results() const {
  Values all = next;
  all.insert(all.end(), extras.begin(), extras.end());
  return all;
}

void Loop::set_results(const Values& results) {
  const auto boundary = results.begin() + std::ssize(carried);
  next.assign(results.begin(), boundary);
  extras.assign(boundary, results.end());
}

std::vector<const Node*> Loop::nodes() const {
  Values roots = results();
  roots.insert(roots.end(), carried.begin(), carried.end());
  // Loops are numbered outermost first, so a node that is in no loop from `id` on is outside.
  return reachable(roots, [&](const Node& node) { return node.innermost_loop() < id; });
}

}  // namespace gibbsflow
