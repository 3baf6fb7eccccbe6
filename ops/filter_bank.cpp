// y = gain * tanh(correlate(x, filters) + bias). Only the correlation has kernels; the rest is element-wise, and is
// fused with whatever follows. The correlation and its two gradients are each bilinear, and each other's gradients.
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "gibbsflow/kernels/cpu/correlate.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/cuda/rules.h"
#include "gibbsflow/ops/families.h"
#include "gibbsflow/ops/images.h"

namespace gibbsflow::ops {
namespace {

namespace cpu = kernels::cpu;

Value find_y(Value x, Value filters, Value table) { return call("correlate", {x, filters, table}); }

Value find_x(Value y, Value filters, Value table, const Shape& shape) {
  return call("correlate_input_gradient", {y, filters, table}, {{"shape", shape}});
}

Value find_filters(Value x, Value y, Value table, const Shape& shape) {
  return call("correlate_filter_gradient", {x, y, table}, {{"shape", shape}});
}

void check_filters(const Shape& x, const Shape& filters, Value table) {
  if (filters.size() != 4 || element_count(filters) == 0) {
    throw Error(fmt::format("\"filters\" has shape {}, but must be [out, fan_in, rows, columns], with none of them 0",
                            to_string(filters)));
  }
  require_window_fits("filter", extent_of(filters), x);
  if (const Shape wanted{filters[0], filters[1]}; table && table.shape() != wanted) {
    throw Error(fmt::format("\"table\" has shape {}, but filters of shape {} need {}", to_string(table.shape()),
                            to_string(filters), to_string(wanted)));
  }
  if (!table && filters[1] != x[1]) {
    throw Error(
        fmt::format("filters of shape {} have a fan-in of {}, but \"x\" of shape {} has {} maps; make them equal, "
                    "or give a \"table\" of the maps that each filter reads",
                    to_string(filters), filters[1], to_string(x), x[1]));
  }
}

// An input with one number for each output map, shaped to broadcast over images.
Value per_map(const Node& node, int port, int64_t maps) {
  const Value value = node.inputs[port];
  if (value.rank() == 0) return value;
  if (value.shape() != Shape{maps}) {
    throw Error(fmt::format("\"{}\" has shape {}, but must be [{}]: one number for each filter, or a single number",
                            node.op->inputs[port].name, to_string(value.shape()), maps));
  }
  return reshape(value, {maps, 1, 1});
}

Values define_filter_bank(const Node& node) {
  enum { x, filters, gain, bias, table };
  const Values& in = node.inputs;
  check_filters(image_shape(node), in[filters].shape(), in[table]);
  Value y = find_y(in[x], in[filters], in[table]);
  const int64_t maps = y.shape()[1];
  if (in[bias]) y = y + per_map(node, bias, maps);
  if (node.attribute("activation").string() == "tanh") y = call("tanh", {y});
  if (in[gain]) y = y * per_map(node, gain, maps);
  return {y};
}

// Of x, the filters and (the gradient by) y, each internal op finds one from the other two and the table.
enum class Unknown { y, x, filters };
constexpr int table_port = 2;

struct Shapes {
  Shape x;
  Shape filters;

  Shapes(const Node& node, Unknown unknown)
      : x(unknown == Unknown::x ? node.attribute("shape").integers() : node.inputs[0].shape()),
        filters(unknown == Unknown::filters ? node.attribute("shape").integers() : node.inputs[1].shape()) {}

  cpu::Correlation correlation() const { return {x[1], filters[0], filters[1], extent_of(x), extent_of(filters)}; }
  Shape y() const { return with_extent({x[0], filters[0]}, correlation().output()); }
};

Values differentiate(const Backward& backward, Unknown unknown) {
  const Value first = backward.input(0), second = backward.input(1), table = backward.input(table_port);
  const Value x = unknown == Unknown::x ? backward.gradient() : first;
  const Value filters = unknown == Unknown::filters ? backward.gradient() : second;
  const Value y = unknown == Unknown::y ? backward.gradient() : unknown == Unknown::x ? first : second;
  Values gradients(3);
  if (backward.wanted[0]) {
    gradients[0] = unknown == Unknown::x ? find_y(x, filters, table) : find_x(y, filters, table, x.shape());
  }
  if (backward.wanted[1]) {
    gradients[1] = unknown == Unknown::filters ? find_y(x, filters, table) : find_filters(x, y, table, filters.shape());
  }
  return gradients;
}

std::string describe_bad_link(const cpu::Correlation& correlation, int64_t map, int64_t at) {
  return fmt::format("table[{}, {}] is {}, but the maps of \"x\" are numbered 0 to {}", at / correlation.fan_in,
                     at % correlation.fan_in, map, correlation.input_maps - 1);
}

void check_table(const cpu::Correlation& correlation) {
  if (correlation.table == nullptr) return;
  const std::span table(correlation.table, correlation.output_maps * correlation.fan_in);
  const auto bad = std::ranges::find_if(table, [&](int64_t map) { return map < 0 || map >= correlation.input_maps; });
  if (bad == table.end()) return;
  const int64_t at = bad - table.begin();
  throw DomainError(describe_bad_link(correlation, *bad, at));
}

template <class T>
Kernel prepare(const cpu::Correlation& shapes, Unknown unknown) {
  // Threads share output maps in blocks, since each copy of an input map should serve many filters.
  const int64_t block = unknown == Unknown::x ? 1 : 16;
  const int64_t maps = unknown == Unknown::x ? shapes.input_maps : shapes.output_maps;
  const auto kernel = unknown == Unknown::y   ? cpu::correlate<T>
                      : unknown == Unknown::x ? cpu::correlate_input_gradient<T>
                                              : cpu::correlate_filter_gradient<T>;
  const auto run = [=](const KernelCall& call) {
    cpu::Correlation correlation = shapes;
    correlation.table = call.input<int64_t>(table_port);
    check_table(correlation);
    call.share(cpu::divide_up(maps, block), [&](int64_t first, int64_t count, std::byte* scratch) {
      const cpu::MapRange range{first * block, std::min(count * block, maps - first * block)};
      kernel(correlation, call.rows, call.input<T>(0), call.input<T>(1), range, call.output<T>(), scratch);
    });
  };
  return {run, cpu::correlation_scratch_bytes<T>(shapes)};
}

Op correlation_op(std::string name, std::string first, std::string second, Unknown unknown) {
  Op op{.name = std::move(name),
        .inputs = {{std::move(first)}, {std::move(second)}, {"table", Port::index, Port::optional}}};
  if (unknown != Unknown::y) op.attributes = {{.name = "shape", .required = true}};
  op.shape = [=](const Node& node) {
    const Shapes shapes(node, unknown);
    return std::vector<Type>{{node.inputs[0].dtype(), unknown == Unknown::y   ? shapes.y()
                                                      : unknown == Unknown::x ? shapes.x
                                                                              : shapes.filters}};
  };
  op.gradient = [=](const Backward& backward) { return differentiate(backward, unknown); };
  op.rows = [=](const Node&) {
    return unknown == Unknown::filters ? RowRule{RowRule::sum, {true, true, false}}
                                       : RowRule{RowRule::map, {true, false, false}};
  };
  op.cpu = [=](const Node& node, int64_t) {
    return dispatch_real(node.outputs[0].dtype,
                         [&]<class T>(T) { return prepare<T>(Shapes(node, unknown).correlation(), unknown); });
  };
  op.cuda = {.kernel =
                 [=](const Node& node, const CudaCall& call) {
                   const cpu::Correlation correlation = Shapes(node, unknown).correlation();
                   return unknown == Unknown::filters
                              ? cuda_filter_gradient(correlation, node.outputs[0].dtype, call)
                              : cuda_correlation(correlation, node.outputs[0].dtype, unknown == Unknown::x, call);
                 },
             .explain =
                 [=](const Node& node, double map, int64_t at) {
                   return describe_bad_link(Shapes(node, unknown).correlation(), kernels::scalar::convert<int64_t>(map),
                                            at);
                 },
             .headers = {"kernels/cuda/correlate.cuh", "kernels/cuda/reduce.cuh"},
             .takes_epilogue = unknown != Unknown::filters};
  op.cost = [=](const Node& node) {
    constexpr double multiply_adds_a_nanosecond = 50;
    const Shapes shapes(node, unknown);
    return element_count(shapes.filters) / multiply_adds_a_nanosecond * shapes.x[0] *
           shapes.correlation().output().area();
  };
  return op;
}

}  // namespace

void add_filter_bank(Registry& registry) {
  registry.add({
      .name = "filter_bank",
      .family = "Vision",
      .doc = "y = gain * tanh(valid cross-correlation of x with filters + bias), for filters [out, fan_in, rows, "
             "columns] and a gain and bias that are [out] or single numbers. Filter [o, k] reads input map table[o, "
             "k], or map k without a table.",
      .inputs = {{"x"},
                 {"filters"},
                 {"gain", Port::real, Port::optional},
                 {"bias", Port::real, Port::optional},
                 {"table", Port::index, Port::optional}},
      .attributes = {{.name = "activation",
                      .fallback = "tanh",
                      .doc = "The function between the bias and the gain.",
                      .choices = {"tanh", "none"}}},
      .define = define_filter_bank,
  });
  registry.add(correlation_op("correlate", "x", "filters", Unknown::y));
  registry.add(correlation_op("correlate_input_gradient", "y_gradient", "filters", Unknown::x));
  registry.add(correlation_op("correlate_filter_gradient", "x", "y_gradient", Unknown::filters));
}

}  // namespace gibbsflow::ops
