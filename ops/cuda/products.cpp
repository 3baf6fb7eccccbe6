// A product runs in one of four ways: inside a block that takes a few rows through a whole region; in tiles with its
// element-wise epilogue, if it is small; on tensor cores, if it is large and its left factor is bits; or by cuBLAS.
#include "gibbsflow/ops/products.h"

#include <cmath>

#include "gibbsflow/graph/compile/program.h"
#include "gibbsflow/graph/compile/rewrite.h"
#include "gibbsflow/graph/core/elementwise.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/cuda/rules.h"

namespace gibbsflow::ops {
namespace {

constexpr const char* header = "kernels/cuda/product.cuh";
constexpr int64_t most_rows_a_block = 8;
constexpr int64_t most_rows_in_blocks = 1024;  // with more, reading b once a block costs more than it saves
constexpr double largest_tiled = 1e8;          // multiply-adds; past this cuBLAS gains more than the epilogue costs
constexpr double smallest_on_tensor_cores = 1.5e8;

double multiply_adds(int64_t rows, const ProductShape& shape) {
  return static_cast<double>(rows) * static_cast<double>(shape.depth) * static_cast<double>(shape.columns);
}

// Through the fused programs of a prepared graph too.
const Node& maker_of(Value value) {
  value = storage_of(value);
  if (!value.node->is("fused")) return *value.node;
  const auto& fusion = value.node->payload_as<Fusion>();
  return *fusion.members[fusion.program.outputs[value.index] - fusion.inputs.size()];
}

bool is_bits(Value value) { return maker_of(value).op->function == kernels::Function::bernoulli; }

// Skipping the zeros of a is right only if b is finite, as variables are.
bool may_be_sparse(const Node& node) {
  const Value b = storage_of(node.inputs[1]);
  const bool finite = (b.node->is("transposed_matrix") ? storage_of(b.node->inputs[0]) : b).node->is("parameter");
  const Node& a = maker_of(node.inputs[0]);
  return finite && (is_bits(node.inputs[0]) || a.inputs.empty() || a.op->reads_data);
}

std::optional<CudaKernel> block_product(const Node& node, const ProductShape& shape, const CudaCall& call) {
  const int64_t rows = call.cluster > 1 ? call.cluster_rows : call.max_rows;
  if (shape.transpose_a || shape.transpose_b || rows > most_rows_a_block || shape.depth * shape.columns > INT32_MAX)
    return std::nullopt;
  const DType dtype = node.outputs[0].dtype;
  const bool sparse = may_be_sparse(node);
  const int64_t width = dtype == DType::float32 && shape.columns % 4 == 0 ? 4 : 1;
  const int64_t slice = (shape.columns / width + call.cluster - 1) / call.cluster;
  const int64_t most_threads = rows <= 2 ? 1024 : 512;  // with more rows, a thread needs more registers
  const int64_t groups = std::min(slice, most_threads);
  const int64_t splits = std::clamp<int64_t>(std::min(most_threads / groups, shape.depth / 8), 1, 32);
  const int64_t threads =
      std::min(most_threads, (std::max({groups * splits, shape.depth, call.max_rows * shape.columns}) + 31) / 32 * 32);
  const int64_t exchanged = call.cluster > 1 ? call.max_rows * (shape.depth + shape.columns) : 2;
  const size_t shared = ((splits * slice * width + shape.depth) * rows + exchanged) * size_of(dtype) +
                        (shape.depth + shape.depth / 32 + 16) * sizeof(int32_t);
  // The share of b that this block reads, if about a fifth of a is not zero.
  const double share = (sparse ? 1 - std::pow(0.8, static_cast<double>(rows)) : 1) / call.cluster;
  const std::string code =
      fmt::format("BlockProduct<{}, {}, {}, {}, {}, {}, {}, {}, {}, {}>::run(work, in0, in1, emit);", cuda_type(dtype),
                  call.max_rows, call.cluster, rows, shape.depth, shape.columns, width, groups, splits, sparse);
  return CudaKernel{.passes = {{code, threads, shared, static_cast<int>(threads)}},
                    .emits = true,
                    .multiply_adds = share * multiply_adds(rows, shape),
                    .bytes_read = share * static_cast<double>(node.inputs[1].type().bytes())};
}

std::optional<CudaKernel> product_kernel(const Node& node, const CudaCall& call) {
  const ProductShape shape(node);
  const int64_t rows = shape.transpose_a ? shape.rows : call.max_rows;
  const std::string rows_code = shape.transpose_a ? std::to_string(rows) : "work.rows";
  if (shape.depth == 0) {
    return CudaKernel{
        .passes = {{fmt::format("for_each(work, {} * {}, [&](Index i) {{ emit(i, 0); }});", rows_code, shape.columns),
                    rows * shape.columns}},
        .emits = true};
  }
  if (call.in_block) return block_product(node, shape, call);
  CudaKernel kernel{.multiply_adds = multiply_adds(rows, shape)};
  const int64_t tiles = (rows + 63) / 64 * ((shape.columns + 63) / 64);
  if (kernel.multiply_adds > largest_tiled || shape.depth > 128 || node.outputs[0].dtype != DType::float32) {
    kernel.gemm = {shape.columns, shape.depth, shape.transpose_a, shape.transpose_b};
    return kernel;
  }
  const std::string code = fmt::format("TiledProduct<{}, {}, {}, {}>::run(work, {}, in0, in1, emit);", shape.depth,
                                       shape.columns, shape.transpose_a, shape.transpose_b, rows_code);
  kernel.passes = {{code, 1024 * tiles, sizeof(float) * std::max<int64_t>(2 * shape.depth * 68, 4 * 64 * 64), 1024}};
  kernel.emits = true;
  kernel.tiling = "64 x 64";
  return kernel;
}

// cuBLAS uses its best kernels only on dimensions that are multiples of 8.
int64_t padded(int64_t length) { return (length + 7) / 8 * 8; }
int64_t padded_thirds(int64_t depth) { return padded(3 * depth); }
std::string thirds_type(int64_t depth) { return fmt::format("Thirds<{}, {}>", depth, padded_thirds(depth)); }

bool suits_tensor_cores(const Node& node) {
  const ProductShape shape(node);
  return node.outputs[0].dtype == DType::float32 && !shape.transpose_a && shape.depth >= 8 && shape.rows > 256 &&
         multiply_adds(shape.rows, shape) >= smallest_on_tensor_cores;
}

Value bit_product(const Node& product, Value tripled_bits) {
  const Value thirds = call("weight_thirds", {product.inputs[1]}, {{"transposed", ProductShape(product).transpose_b}});
  return call("bit_product", {tripled_bits, thirds}, {{"columns", ProductShape(product).columns}});
}

Values lower_product(const Node& node) {
  const ProductShape shape(node);
  if (suits_tensor_cores(node))
    return is_bits(node.inputs[0]) ? Values{bit_product(node, call("tripled_bits", {node.inputs[0]}))} : Values{};
  if (shape.transpose_a || !shape.transpose_b || shape.rows > most_rows_in_blocks) return {};
  return {call("product", {node.inputs[0], call("transposed_matrix", {node.inputs[1]})},
               {{"transpose_a", false}, {"transpose_b", false}})};
}

// The value, less any checks that bits pass.
Value unchecked(Value value) {
  while (value.node->is("within") && value.node->attribute("low").number() <= 0 &&
         value.node->attribute("high").number() >= 1)
    value = value.node->inputs[0];
  return value;
}

// A chain is bits from its second sweep on. So the first stands apart, and the rest carry the bits in tripled form.
Values carry_bits(const Node& node, const Node& product) {
  const Loop loop = Loop::of(node);
  const size_t index = std::ranges::find(loop.carried, unchecked(product.inputs[0])) - loop.carried.begin();
  if (index == loop.carried.size() || loop.count < 2 || !is_bits(loop.next[index]) || !suits_tensor_cores(product))
    return {};
  Graph& graph = *node.graph;
  const auto number = [&](int64_t value) { return graph.constant(Tensor::from<int64_t>({}, {value})); };
  Loop rest{graph.new_loop(), loop.count - 1, {}, substitute(loop, loop.next, loop.initial, number(0))};
  for (const Value value : loop.carried)
    rest.carried.push_back(loop_value(graph, rest.id, static_cast<int>(rest.carried.size()), value.type()));
  const Value iteration = loop_value(graph, rest.id, iteration_index, {DType::int64, {}}) + number(1);
  const Value first = call("tripled_bits", {rest.initial[index]});
  const Value tripled = loop_value(graph, rest.id, static_cast<int>(rest.carried.size()), first.type());
  rest.set_results(
      rewrite(substitute(loop, loop.results(), rest.carried, iteration), [&](const Node& inner, Values inputs) {
        const Values same = keep_or_reapply(inner, std::move(inputs));
        const Node& now = *same[0].node;
        const bool takes_bits =
            now.is("product") && unchecked(now.inputs[0]) == rest.carried[index] && suits_tensor_cores(now);
        return takes_bits ? Values{bit_product(now, tripled)} : same;
      }));
  rest.carried.push_back(tripled);
  rest.initial.push_back(first);
  rest.next.push_back(call("tripled_bits", {rest.next[index]}));
  Values outputs = rest.apply(graph);
  outputs.erase(outputs.begin() + std::ssize(loop.carried));
  return outputs;
}

}  // namespace

CudaRules cuda_product() {
  return {.kernel = product_kernel,
          .lower = lower_product,
          .lower_loop = carry_bits,
          .headers = {header},
          .takes_epilogue = true};
}

void add_cuda_product_forms(Registry& registry) {
  const auto transposed_type = [](const Node& node) {
    return std::vector<Type>{{node.inputs[0].dtype(), {node.inputs[0].shape()[1], node.inputs[0].shape()[0]}}};
  };
  const auto transpose = [](const Node& node, const CudaCall& call) -> std::optional<CudaKernel> {
    const Type& type = node.inputs[0].type();
    if (call.in_block) return std::nullopt;
    return CudaKernel{
        {{fmt::format("transpose<{}, {}, {}>(work, in0, out0);", cuda_type(type.dtype), type.shape[0], type.shape[1]),
          256 * ((type.shape[0] + 31) / 32) * ((type.shape[1] + 31) / 32), 32 * 33 * size_of(type.dtype), 256}}};
  };
  registry.add({.name = "transposed_matrix",
                .inputs = {{"x"}},
                .shape = transposed_type,
                .cuda = {.kernel = transpose, .headers = {header}}});

  // These two hold bfloat16 pairs in float32's place.
  registry.add({
      .name = "tripled_bits",
      .inputs = {{"bits"}},
      .shape =
          [](const Node& node) {
            return std::vector<Type>{
                {DType::float32, {node.inputs[0].shape()[0], padded_thirds(node.inputs[0].shape()[1]) / 2}}};
          },
      .rows = all_by_rows,
      .cuda = {.each =
                   [](const Node& node) {
                     return thirds_type(node.inputs[0].shape()[1]) + "::store(out0, i, value, value, value);";
                   },
               .headers = {header}},
  });
  const auto depth_of = [](const Node& node) {
    return node.inputs[0].shape()[node.attribute("transposed").boolean() ? 1 : 0];
  };
  const auto columns_of = [](const Node& node) {
    return node.inputs[0].shape()[node.attribute("transposed").boolean() ? 0 : 1];
  };
  const auto split = [=](const Node& node, const CudaCall&) {
    const std::string code =
        fmt::format("{}::split<{}, {}, {}>(work, in0, out0);", thirds_type(depth_of(node)), columns_of(node),
                    padded(columns_of(node)), node.attribute("transposed").boolean());
    return CudaKernel{{{code, node.inputs[0].type().size()}}};
  };
  registry.add({
      .name = "weight_thirds",
      .inputs = {{"b"}},
      .shape =
          [=](const Node& node) {
            return std::vector<Type>{{DType::float32, {padded(columns_of(node)), padded_thirds(depth_of(node)) / 2}}};
          },
      .cuda = {.kernel = split, .headers = {header}},
  });

  const auto multiply = [](const Node& node, const CudaCall& call) {
    const int64_t columns = node.outputs[0].shape[1], depth = 2 * node.inputs[0].shape()[1];
    const std::string code = fmt::format(
        "for_each_in_fours(work, first, Place(work.rows) * {0}, [&](Spot spot) {{\n"
        "emit(spot, __ldg(reinterpret_cast<const float*>(scratch) + (spot.at - first) + (spot.at - first) / {0} * "
        "{1}));\n}});",
        columns, padded(columns) - columns);
    return CudaKernel{.passes = {{code, call.max_rows * columns / 4 + 32, 0, 256}},
                      .gemm = CudaGemm{padded(columns), depth, false, true, true},
                      .scratch_bytes = call.max_rows * padded(columns) * sizeof(float),
                      .emits = true,
                      .multiply_adds = static_cast<double>(call.max_rows * columns * depth) / 16};
  };
  registry.add({
      .name = "bit_product",
      .inputs = {{"tripled_bits"}, {"weight_thirds"}},
      .shape =
          [](const Node& node) {
            return std::vector<Type>{
                {DType::float32, {node.inputs[0].shape()[0], node.attribute("columns").integer()}}};
          },
      .rows = [](const Node&) { return RowRule{RowRule::map, {true, false}}; },
      .cost =
          [](const Node& node) {
            return static_cast<double>(node.inputs[0].type().size() * node.outputs[0].shape[1]) / 100;
          },
      .cuda = {.kernel = multiply, .takes_epilogue = true},
  });
}

}  // namespace gibbsflow::ops
