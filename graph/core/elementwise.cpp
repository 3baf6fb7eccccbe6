#include "gibbsflow/graph/core/elementwise.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "gibbsflow/kernels/cpu/elementwise.h"

namespace gibbsflow {
namespace {

using kernels::Function;
namespace scalar = kernels::scalar;

bool is_draw(Function function) { return function >= Function::uniform; }

// A node with a `shape` attribute broadcasts to that; a draw with a `dtype` has no input to take it from.
std::vector<Type> elementwise_shape(const Node& node) {
  const Json& wanted = node.attribute("shape");
  Type type{node.inputs.back().dtype(), wanted.is_null() ? Shape{} : wanted.integers("shape")};
  if (const Json& dtype = node.attribute("dtype"); !dtype.is_null()) type.dtype = *parse_dtype(dtype.string());
  for (const Value input : node.inputs) {
    if (wanted.is_null()) {
      type.shape = broadcast_shapes(type.shape, input.shape());
    } else if (!broadcasts_to(input.shape(), type.shape)) {
      throw Error(fmt::format("{} does not broadcast to {}", to_string(input.shape()), to_string(type.shape)));
    }
  }
  return {type};
}

RowRule elementwise_rows(const Node& node) {
  const Type& output = node.outputs[0];
  if (output.rank() == 0) return {};
  RowRule rule{RowRule::map};
  for (const Value input : node.inputs) {
    rule.split.push_back(input.rank() == output.rank() && input.shape()[0] == output.shape[0]);
  }
  return rule;
}

Kernel fused_kernel(const Fusion& fusion, const Type& type) {
  std::vector<std::shared_ptr<const Origin>> origins;
  origins.reserve(fusion.members.size());
  for (const Node* member : fusion.members) origins.push_back(member->origin);
  return dispatch(type.dtype, [&]<class T>(T) {
    const kernels::cpu::Interpreter<T> interpreter(fusion.program);
    const auto run = [interpreter, origins, row_size = type.row_size(), rank = type.rank()](const KernelCall& call) {
      if (const auto bad = interpreter.run(call.inputs, call.outputs, call.first_row, call.rows, call.scratch)) {
        throw DomainError(describe_bad_probability(bad->value), rank == 0 ? -1 : bad->index / row_size,
                          origins[bad->instruction]);
      }
    };
    return Kernel{run, interpreter.scratch_bytes()};
  });
}

double elementwise_cost(const Node& node) {
  const Function function = *node.op->function;
  const bool simple = function <= Function::multiply || (function >= Function::minimum && function <= Function::sqrt);
  const double each = simple ? 0.04 : node.outputs[0].dtype == DType::float32 ? 0.2 : 6;
  return each * static_cast<double>(node.outputs[0].size());
}

#define GIBBSFLOW_CASE(name, operands, expression) \
  case Function::name:                             \
    return T(expression);

template <class T>
T evaluate(Function function, T a, T b, T c) {
  switch (function) {
    GIBBSFLOW_NUMBER_FUNCTIONS(GIBBSFLOW_CASE)
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    return T(scalar::mix(a, b));
  } else {
    switch (function) {
      GIBBSFLOW_REAL_FUNCTIONS(GIBBSFLOW_CASE)
      default:
        throw Error("it needs int64 inputs");
    }
  }
}

#undef GIBBSFLOW_CASE

template <class T>
Tensor evaluate_as(const Node& node) {
  std::array<T, 3> operands{};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    operands[i] = constant_of(node.inputs[i])->as(dtype_of<T>).template values<T>()[0];
  }
  return Tensor::from<T>({}, {evaluate<T>(*node.op->function, operands[0], operands[1], operands[2])});
}

}  // namespace

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 1; i <= shorter.size(); ++i) {
    int64_t& dimension = result[result.size() - i];
    const int64_t other = shorter[shorter.size() - i];
    if (dimension == 1) dimension = other;
    if (other != 1 && other != dimension) {
      throw Error(
          fmt::format("the shapes {} and {} do not broadcast; from the right, each pair of dimensions must be "
                      "equal or include a 1",
                      to_string(a), to_string(b)));
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

Value sum_to_shape(Value gradient, const Shape& shape) {
  if (gradient.shape() == shape) return gradient;
  const auto added = static_cast<int64_t>(gradient.shape().size() - shape.size());
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < gradient.rank(); ++axis) {
    if (axis < added || shape[axis - added] != gradient.shape()[axis]) axes.push_back(axis);
  }
  Graph& graph = gradient.graph();
  return graph.call("reshape", {graph.call("sum", {gradient}, {{"axis", axes}})}, {{"shape", shape}});
}

Fusion fuse(std::vector<const Node*> members, const Values& outputs) {
  Fusion fusion{{members[0]->outputs[0].shape}, {}, std::move(members)};
  ValueMap<int> numbers;
  for (const Node* member : fusion.members) numbers[member->output()] = -1;
  for (const Node* member : fusion.members) {
    for (const Value input : member->inputs) {
      if (!numbers.emplace(input, fusion.inputs.size()).second) continue;
      fusion.inputs.push_back(input);
      fusion.program.input_shapes.push_back(input.shape());
    }
  }
  int next = static_cast<int>(fusion.inputs.size());
  for (const Node* member : fusion.members) {
    kernels::FusedProgram::Instruction instruction{*member->op->function, {-1, -1, -1}};
    for (size_t i = 0; i < member->inputs.size(); ++i) instruction.operands[i] = numbers[member->inputs[i]];
    if (is_draw(instruction.function)) instruction.site = member->attribute("site").integer();
    fusion.program.instructions.push_back(instruction);
    numbers[member->output()] = next++;
  }
  for (const Value output : outputs) fusion.program.outputs.push_back(numbers[output]);
  return fusion;
}

void complete_elementwise(Op& op) {
  op.shape = elementwise_shape;
  op.rows = elementwise_rows;
  op.cost = elementwise_cost;
  op.cpu = [](const Node& node, int64_t) {
    // A program of its own, with one input a port even where two ports read one value.
    Fusion fusion = fuse({&node}, {node.output()});
    fusion.program.input_shapes.clear();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      fusion.program.input_shapes.push_back(node.inputs[i].shape());
      fusion.program.instructions[0].operands[i] = static_cast<int>(i);
    }
    fusion.program.outputs = {static_cast<int>(node.inputs.size())};
    return fused_kernel(fusion, node.outputs[0]);
  };
}

Tensor evaluate_on_literals(const Node& node) {
  const bool negative_power = node.op->function == Function::power && constant_of(node.inputs[1])->at(0) < 0;
  const bool whole = node.op->inputs.back().kind != Port::real && !negative_power &&
                     std::ranges::all_of(node.inputs, [](Value input) { return input.dtype() == DType::int64; });
  return whole ? evaluate_as<int64_t>(node) : evaluate_as<double>(node);
}

void add_elementwise_structure(Registry& registry) {
  registry.add({
      .name = "fused",
      .inputs = {{"inputs", Port::any, Port::list}},
      .shape =
          [](const Node& node) {
            const auto& fusion = node.payload_as<Fusion>();
            return std::vector<Type>(fusion.program.outputs.size(), fusion.members[0]->outputs[0]);
          },
      .rows = elementwise_rows,
      .cpu = [](const Node& node, int64_t) { return fused_kernel(node.payload_as<Fusion>(), node.outputs[0]); },
      .cost =
          [](const Node& node) {
            double cost = 0;
            for (const Node* member : node.payload_as<Fusion>().members) cost += elementwise_cost(*member);
            return cost;
          },
  });
  registry.add({
      .name = "broadcast_to",
      .family = "Shapes",
      .doc = "Repeats x along new axes and axes of length 1.",
      .inputs = {{"x", Port::number}},
      .attributes = {{"shape", {}, "the result's shape", true}},
      .gradient = [](const Backward& back) { return Values{sum_to_shape(back.gradient(), back.input(0).shape())}; },
      .simplify = [](const Node& node) { return node.inputs[0].type() == node.outputs[0] ? node.inputs : Values{}; },
      .function = Function::copy,
  });
}

}  // namespace gibbsflow
