#include "gibbsflow/graph/core/structural.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "gibbsflow/kernels/cpu/elementwise.h"

namespace gibbsflow {
namespace {

std::vector<Type> same_type(const Node& node) { return {node.inputs[0].type()}; }
std::vector<Type> payload_type(const Node& node) { return {node.payload_as<Type>()}; }
std::vector<Type> tensor_type(const Node& node) { return {node.payload_as<Tensor>().type()}; }
Values same_gradient(const Backward& back) { return {back.gradient()}; }
Values first_input(const Node& node) { return {node.inputs[0]}; }
RowRule by_rows(const Node& node) { return node.outputs[0].rank() == 0 ? RowRule{} : all_by_rows(node); }

Kernel conversion_kernel(const Node& node, int64_t /*max_rows*/) {
  return {[from = node.inputs[0].dtype(), to = node.outputs[0].dtype, row_size = node.outputs[0].row_size()](
              const KernelCall& call) { convert(call.inputs[0], from, call.outputs[0], to, call.rows * row_size); }};
}

// Calls fail(value, row) for the first element that is NaN or outside [low, high].
template <class Fail>
Kernel range_kernel(const Type& type, double low, double high, Fail fail) {
  return dispatch_real(type.dtype, [&]<class T>(T) {
    return Kernel{[=, row_size = type.row_size(), rank = type.rank()](const KernelCall& call) {
      const T* values = call.input<T>(0);
      const int64_t at = kernels::cpu::find_outside(values, call.rows * row_size, T(low), T(high));
      if (at >= 0) fail(values[at], rank == 0 ? -1 : call.first_row + at / row_size);
    }};
  });
}

Kernel within_kernel(const Node& node, int64_t /*max_rows*/) {
  const double low = node.attribute("low").number(), high = node.attribute("high").number();
  return range_kernel(node.outputs[0], low, high, [=, what = node.attribute("what").string()](double x, int64_t row) {
    throw DomainError(fmt::format("{} must be in [{:g}, {:g}], but got {}; {}", what, low, high, describe_number(x),
                                  out_of_range_mend(x, low, high)),
                      row);
  });
}

// A draw of bits, or a value that has passed as strict a check, needs no other.
Values drop_needless_check(const Node& node) {
  const Node& source = *node.inputs[0].node;
  const bool bits = source.op->function == kernels::Function::bernoulli;
  if (!bits && source.op != node.op) return {};
  const double low = bits ? 0 : source.attribute("low").number(), high = bits ? 1 : source.attribute("high").number();
  return low >= node.attribute("low").number() && high <= node.attribute("high").number() ? node.inputs : Values{};
}

Kernel finite_kernel(const Node& node, int64_t /*max_rows*/) {
  const double largest =
      node.outputs[0].dtype == DType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  return range_kernel(node.outputs[0], -largest, largest, [what = node.attribute("what").string()](double x, int64_t) {
    throw DomainError(
        fmt::format("{} is no longer finite (it became {}); lower the rate, or look for a division by zero or log(0)",
                    what, describe_number(x)));
  });
}

Kernel whole_numbers_kernel(const Node& node, int64_t /*max_rows*/) {
  return dispatch_real(node.inputs[0].dtype(), [&]<class T>(T) {
    return Kernel{[row_size = node.outputs[0].row_size(),
                   what = node.attribute("what").string()](const KernelCall& call) {
      for (int64_t i = 0; i < call.rows * row_size; ++i) {
        const T value = call.input<T>(0)[i];
        if (value != std::floor(value)) {
          throw DomainError(
              fmt::format("{} must be whole numbers, but got {}; use round() or floor()", what, describe_number(value)),
              call.first_row + i / row_size);
        }
        call.output<int64_t>()[i] = kernels::scalar::convert<int64_t>(value);
      }
    }};
  });
}

std::vector<Type> loop_types(const Node& node) {
  std::vector<Type> types;
  for (const Value result : Loop::of(node).results()) types.push_back(result.type());
  return types;
}

void add_checks(Registry& registry) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  registry.add({
      .name = "within",
      .family = "Formulas",
      .doc = "x itself. An element that is NaN or outside [low, high] ends the run with an error that names its case.",
      .inputs = {{"x"}},
      .attributes = {{"low", -infinity, "the least value allowed"},
                     {"high", infinity, "the greatest"},
                     {"what", "x", "the error's name for x"}},
      .shape =
          [](const Node& node) {
            node.attribute("what").string("what");
            if (node.attribute("low").number("low") > node.attribute("high").number("high")) {
              throw Error("low is above high");
            }
            return same_type(node);
          },
      .gradient = same_gradient,
      .rows = by_rows,
      .cpu = within_kernel,
      .simplify = drop_needless_check,
      .view = true,
  });
  registry.add({.name = "whole_numbers",
                .inputs = {{"x"}},
                .shape = [](const Node& node) { return std::vector<Type>{{DType::int64, node.inputs[0].shape()}}; },
                .rows = by_rows,
                .cpu = whole_numbers_kernel});
  registry.add({.name = "require_finite",
                .inputs = {{"x"}},
                .shape = same_type,
                .rows = by_rows,
                .cpu = finite_kernel,
                .view = true});
}

}  // namespace

std::string describe_number(double value) { return std::isnan(value) ? "NaN" : fmt::format("{:.8g}", value); }

std::string out_of_range_mend(double value, double low, double high) {
  if (std::isnan(value)) return "look for 0 / 0, inf - inf or the log of a negative number before this node";
  if (low == 0 && high == 1 && value > 1 && value <= 255) {
    return "if these are pixels from 0 to 255, divide them by 255 or give the data \"scale\": 0.00392156862745098";
  }
  return "scale or clip the values into that range";
}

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
                .rows = by_rows,
                .simplify = first_input,
                .view = true});
  registry.add({.name = "stop_gradient",
                .family = "Formulas",
                .doc = "x itself, but no gradient passes back through it.",
                .inputs = {{"x", Port::number}},
                .shape = same_type,
                .rows = by_rows,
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
      .rows = by_rows,
      .cpu = conversion_kernel,
  });
  add_checks(registry);
}

Value parameter(Graph& graph, const std::string& name, Type type) {
  const Json attributes = Json::Object{{"name", name}};
  return graph.apply(graph.registry().at("parameter"), {}, attributes, std::make_shared<Type>(std::move(type)))[0];
}

const std::string& parameter_name(const Node& node) { return node.attribute("name").string(); }

Value distinct(Value value) { return value.graph().call("identity", {value}); }

Value require_finite(Value value, const std::string& what) {
  return value.dtype() == DType::int64 ? value : value.graph().call("require_finite", {value}, {{"what", what}});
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
