// The average or the maximum over windows of each map.
#include "gibbsflow/kernels/cpu/pool.h"

#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"
#include "gibbsflow/ops/images.h"

namespace gibbsflow::ops {
namespace {

namespace cpu = kernels::cpu;

cpu::Pooling pooling_of(const Node& node, const Shape& x) {
  const Extent size = extent_attribute(node, "size");
  require_window_fits("window", size, x);
  return {extent_of(x), size, node.attribute("stride").is_null() ? size : extent_attribute(node, "stride")};
}

bool is_max(const Node& node) { return node.attribute("kind").string() == "max"; }

Json::Object window_of(const Node& node) {
  return {{"size", node.attribute("size")}, {"stride", node.attribute("stride")}};
}

// Shares out the maps of a call. run(pooling, count, call, x_start, y_start, scratch) does `count` of them, which start
// at those offsets in arrays shaped like x and like y.
template <class T, class Run>
Kernel by_planes(const Node& node, const Shape& x, Run run) {
  const cpu::Pooling pooling = pooling_of(node, x);
  const auto share = [=, maps = x[1]](const KernelCall& call) {
    call.share(call.rows * maps, [&](int64_t first, int64_t count, std::byte* scratch) {
      run(pooling, count, call, first * pooling.input.area(), first * pooling.output().area(), scratch);
    });
  };
  return {share, cpu::pooling_scratch_bytes<T>(pooling)};
}

Kernel prepare_pool(const Node& node, int64_t) {
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
    const auto kernel = is_max(node) ? cpu::max_pool<T> : cpu::average_pool<T>;
    return by_planes<T>(node, node.inputs[0].shape(),
                        [=](auto pooling, int64_t count, const KernelCall& call, int64_t x, int64_t y, auto scratch) {
                          kernel(pooling, count, call.input<T>(0) + x, call.output<T>() + y, scratch);
                        });
  });
}

Kernel prepare_average_gradient(const Node& node, int64_t) {
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
    return by_planes<T>(node, node.outputs[0].shape,
                        [](auto pooling, int64_t count, const KernelCall& call, int64_t x, int64_t y, auto scratch) {
                          cpu::average_pool_gradient(pooling, count, call.input<T>(0) + y, call.output<T>() + x,
                                                     scratch);
                        });
  });
}

Kernel prepare_max_gradient(const Node& node, int64_t) {
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
    return by_planes<T>(node, node.outputs[0].shape,
                        [](auto pooling, int64_t count, const KernelCall& call, int64_t x, int64_t y, auto) {
                          cpu::max_pool_gradient(pooling, count, call.input<T>(0) + x, call.input<T>(1) + y,
                                                 call.output<T>() + x);
                        });
  });
}

std::optional<CudaKernel> cuda_kernel(const Node& node, const CudaCall& call) {
  const Shape& x = node.is("pool") ? node.inputs[0].shape() : node.outputs[0].shape;
  const cpu::Pooling pooling = pooling_of(node, x);
  const int64_t windows = call.max_rows * x[1] * pooling.output().area(),
                elements = call.max_rows * x[1] * pooling.input.area();
  const auto pass = [&](std::string_view function, int64_t threads) {
    return CudaPass{fmt::format("Pooling<{}, {}, {}, {}, {}, {}, {}, {}>::{};", cuda_type(node.outputs[0].dtype), x[1],
                                x[2], x[3], pooling.size.rows, pooling.size.columns,
                                std::min(pooling.stride.rows, x[2]), std::min(pooling.stride.columns, x[3]), function),
                    threads};
  };
  if (node.is("pool"))
    return CudaKernel{{pass(is_max(node) ? "max(work, in0, out0)" : "average(work, in0, out0)", windows)}};
  if (node.is("average_pool_gradient")) return CudaKernel{{pass("average_gradient(work, in0, out0)", elements)}};
  return CudaKernel{.passes = {pass("find_winners(work, in0, reinterpret_cast<Index*>(scratch))", windows),
                               pass("max_gradient(work, reinterpret_cast<Index*>(scratch), in1, out0)", elements)},
                    .scratch_bytes = windows * sizeof(int64_t)};
}

// Saves writing and reading the largest array of a stage. A thread holds a number for each row of the window.
Values join_to_normalization(const Node& node) {
  const Node& source = *node.inputs[0].node;
  if (!node.is("pool") || is_max(node) || !source.is("contrast_norm")) return {};
  const cpu::Pooling pooling = pooling_of(node, node.inputs[0].shape());
  if (pooling.size.rows > 16 || pooling.input.columns > 4096) return {};
  Json attributes = source.attributes;
  attributes.set("size", to_json(pooling.size));
  attributes.set("stride", Shape{std::min(pooling.stride.rows, pooling.input.rows),
                                 std::min(pooling.stride.columns, pooling.input.columns)});
  attributes.set("shape", node.outputs[0].shape);
  return {call("contrast_norm_pool", source.inputs, attributes.object())};
}

std::vector<Type> pooled_shape(const Node& node) {
  const Shape& x = image_shape(node);
  return {{node.inputs[0].dtype(), with_extent(x, pooling_of(node, x).output())}};
}

Values pool_gradient(const Backward& backward) {
  const Value x = backward.input(0);
  Json::Object attributes = window_of(backward.node);
  if (is_max(backward.node)) return {call("max_pool_gradient", {x, backward.gradient()}, attributes)};
  attributes.emplace_back("shape", x.shape());
  return {call("average_pool_gradient", {backward.gradient()}, attributes)};
}

}  // namespace

void add_pool(Registry& registry) {
  const Attribute size{.name = "size", .doc = "The window: a number, or [rows, columns].", .required = true};
  const Attribute stride{.name = "stride", .doc = "The step between windows, in the same form; by default, size."};
  const CudaRules cuda{.kernel = cuda_kernel, .lower = join_to_normalization, .headers = {"kernels/cuda/pool.cuh"}};
  registry.add({
      .name = "pool",
      .family = "Vision",
      .doc = "The average or maximum of each map over whole windows: a side of y is (side of x - size) // stride + 1. "
             "A maximum passes NaN on, and passes its gradient to the first of equal values.",
      .inputs = {{"x"}},
      .attributes = {{.name = "kind", .fallback = "average", .doc = "The reduction.", .choices = {"average", "max"}},
                     size,
                     stride},
      .shape = pooled_shape,
      .gradient = pool_gradient,
      .rows = all_by_rows,
      .cpu = prepare_pool,
      .cuda = cuda,
  });
  registry.add({
      .name = "average_pool_gradient",
      .inputs = {{"y_gradient"}},
      .attributes = {size, stride, {.name = "shape", .required = true}},
      .shape =
          [](const Node& node) {
            return std::vector<Type>{{node.inputs[0].dtype(), node.attribute("shape").integers()}};
          },
      .gradient =
          [](const Backward& backward) {
            return Values{call("pool", {backward.gradient()}, window_of(backward.node))};
          },
      .rows = all_by_rows,
      .cpu = prepare_average_gradient,
      .cuda = cuda,
  });
  registry.add({
      .name = "max_pool_gradient",
      .inputs = {{"x"}, {"y_gradient"}},
      .attributes = {size, stride},
      .shape = [](const Node& node) { return std::vector{node.inputs[0].type()}; },
      .rows = all_by_rows,
      .cpu = prepare_max_gradient,
      .cost =
          [](const Node& node) { return 1.0 * node.inputs[1].type().size() * extent_attribute(node, "size").area(); },
      .cuda = cuda,
  });
}

}  // namespace gibbsflow::ops
