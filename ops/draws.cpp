// Random numbers. Each is a pure function of a key, the draw's site in the graph, and the element's place.
#include <fmt/format.h>

#include "gibbsflow/kernels/cpu/random.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"

namespace gibbsflow::ops {
namespace {

using kernels::Function;

Json::Object draw_attributes(const Node& node, const Type& type) {
  return {{"shape", type.shape}, {"dtype", to_string(type.dtype)}, {"site", node.attribute("site")}};
}

// The list of cases, if the draw is fixed and has a row for each.
Value cases_for(const Node& node, const Type& type) {
  const Value cases = node.inputs.back();
  return cases && type.rank() > 0 && type.shape[0] == cases.shape()[0] ? cases : Value{};
}

Value key_of(const Node& node) { return node.inputs[node.inputs.size() - 2]; }

Value draw(const Node& node, const std::string& distribution, const Type& type) {
  if (const Value cases = cases_for(node, type))
    return call(distribution + "_by_case", {key_of(node), cases}, draw_attributes(node, type));
  return call("draw_" + distribution, {key_of(node)}, draw_attributes(node, type));
}

Type declared_type(const Node& node) {
  return {*parse_dtype(node.attribute("dtype").string()), node.attribute("shape").integers("shape")};
}

Values define_bernoulli(const Node& node) {
  const Value p = node.inputs[0];
  if (!cases_for(node, p.type())) return {call("draw_bernoulli", {key_of(node), p}, draw_attributes(node, p.type()))};
  const Value checked = call("within", {p}, {{"low", 0}, {"high", 1}, {"what", "bernoulli's probabilities"}});
  return {call("select_less", {draw(node, "uniform", p.type()), checked})};
}

// Row i gets the numbers that row cases[i] would get if the whole file were one batch.
Kernel by_case_kernel(const Node& node, Function function) {
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
    const auto fill = function == Function::uniform ? kernels::cpu::fill_uniform<T> : kernels::cpu::fill_normal<T>;
    return Kernel{
        [fill, site = node.attribute("site").integer(), size = node.outputs[0].row_size()](const KernelCall& call) {
          const uint64_t stream = kernels::scalar::mix(*call.input<int64_t>(0), site);
          for (int64_t row = 0; row < call.rows; ++row)
            fill(stream, call.input<int64_t>(1)[row] * size, size, call.output<T>() + row * size);
        }};
  });
}

Attribute fixed_attribute() {
  return {"fixed", false, "If true, the draw depends only on the seed, the node and the case's place in its file."};
}

void add_distribution(Registry& registry, const std::string& name, Function function, std::string doc) {
  registry.add({
      .name = name,
      .family = "Draws",
      .doc = std::move(doc),
      .attributes = {{"shape", Json::Array{}, "The result's shape."},
                     {.name = "dtype", .fallback = "float32", .doc = "Its type.", .choices = {"float32", "float64"}},
                     fixed_attribute()},
      .define = [name](const Node& node) { return Values{draw(node, name, declared_type(node))}; },
      .draws = true,
  });
  registry.add({.name = "draw_" + name, .inputs = {{"key", Port::any}}, .function = function, .stops_gradient = true});
  registry.add({
      .name = name + "_by_case",
      .inputs = {{"key", Port::any}, {"cases", Port::any}},
      .shape = [](const Node& node) { return std::vector{declared_type(node)}; },
      .rows = [](const Node&) { return RowRule{RowRule::map, {false, true}}; },
      .cpu = [function](const Node& node, int64_t) { return by_case_kernel(node, function); },
      .cost = [](const Node& node) { return 0.3 * static_cast<double>(node.outputs[0].size()); },
      .cuda = {.kernel =
                   [function](const Node& node, const CudaCall& call) {
                     const Type& type = node.outputs[0];
                     return CudaKernel{
                         {{fmt::format("draw_by_case<{}, {}, {}>(work, scalar::mix(*in0, {}ull), in1, out0);",
                                       cuda_type(type.dtype), function == Function::normal, type.row_size(),
                                       static_cast<uint64_t>(node.attribute("site").integer())),
                           call.max_rows * type.row_size()}}};
                   },
               .headers = {"kernels/cuda/elementwise.cuh"}},
      .stops_gradient = true,
  });
}

}  // namespace

void add_draws(Registry& registry) {
  add_distribution(registry, "uniform", Function::uniform, "Numbers drawn evenly from [0, 1).");
  add_distribution(registry, "normal", Function::normal, "Numbers drawn from the standard normal distribution.");
  registry.add({.name = "bernoulli",
                .family = "Draws",
                .doc = "1 with probability p, else 0. A p outside [0, 1] is an error.",
                .inputs = {{"p"}},
                .attributes = {fixed_attribute()},
                .define = define_bernoulli,
                .draws = true});
  registry.add({.name = "draw_bernoulli",
                .inputs = {{"key", Port::any}, {"p"}},
                .function = Function::bernoulli,
                .stops_gradient = true});
}

}  // namespace gibbsflow::ops
