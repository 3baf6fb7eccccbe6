// Matrix products. `product` multiplies two matrices, either of which may be stored transposed. On the CPU it becomes
// `pack` and `packed_product`, so that weights are packed once per change, outside any loop.
#include <fmt/format.h>

#include "gibbsflow/kernels/cpu/product.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/cuda/rules.h"
#include "gibbsflow/ops/families.h"
#include "gibbsflow/ops/products.h"

namespace gibbsflow::ops {
namespace {

namespace cpu = kernels::cpu;

// The weights stream through the cache once a tile, so a tile needs enough rows to pay for that.
constexpr int64_t rows_per_pass = 64;
// With larger operands than this, a^T b is summed tile by tile, and neither need be held whole.
constexpr size_t largest_held_operands = size_t{8} << 20;

Value product(Value a, Value b, bool transpose_a, bool transpose_b) {
  return call("product", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

double product_cost(int64_t rows, int64_t depth, int64_t columns) {
  constexpr double multiply_adds_a_nanosecond = 80;
  return static_cast<double>(rows) * static_cast<double>(depth) * static_cast<double>(std::max<int64_t>(columns, 16)) /
         multiply_adds_a_nanosecond;
}

template <class T>
cpu::LeftMatrix<T> left_matrix(const T* a, bool transposed, int64_t first_row, int64_t rows, int64_t stored_columns) {
  return transposed ? cpu::LeftMatrix<T>{a + first_row, rows, 1, stored_columns}
                    : cpu::LeftMatrix<T>{a, rows, stored_columns, 1};
}

bool sums_over_rows(const ProductShape& shape) { return shape.transpose_a && !shape.transpose_b; }

RowRule product_rows(const Node& node) {
  const ProductShape shape(node);
  return sums_over_rows(shape) ? RowRule{RowRule::sum, {true, true}}
                               : RowRule{RowRule::map, {!shape.transpose_a, false}};
}

// Packs b at each call.
template <class T>
Kernel product_kernel(const ProductShape& shape, int64_t max_rows) {
  const bool sums = sums_over_rows(shape);
  const cpu::Packing largest = cpu::packing<T>(sums ? max_rows : shape.depth, shape.columns);
  const size_t packed_bytes = largest.panels * largest.panel_size * sizeof(T);
  const auto run = [=](const KernelCall& call) {
    const cpu::Packing packing = sums ? cpu::packing<T>(call.rows, shape.columns) : largest;
    T* packed = reinterpret_cast<T*>(call.scratch);
    cpu::pack(packing, call.input<T>(1), shape.transpose_b, {0, packing.panels}, packed);
    const auto a = left_matrix(call.input<T>(0), shape.transpose_a, sums ? 0 : call.first_row,
                               sums ? shape.rows : call.rows, shape.transpose_a ? shape.rows : shape.depth);
    cpu::product(a, packing, packed, {0, packing.panels}, call.output<T>(), call.scratch + packed_bytes);
  };
  return {run, packed_bytes + cpu::product_scratch_bytes<T>(largest, sums ? shape.rows : max_rows)};
}

Values product_gradient(const Backward& back) {
  const ProductShape shape(back.node);
  const Value a = back.input(0), b = back.input(1), g = back.gradient();
  const bool ta = shape.transpose_a, tb = shape.transpose_b;
  return {!back.wanted[0] ? Value{}
          : ta            ? product(b, g, tb, true)
                          : product(g, b, false, !tb),
          !back.wanted[1] ? Value{}
          : tb            ? product(g, a, true, ta)
                          : product(a, g, !ta, false)};
}

// A transposition of a matrix that simplification has left must swap its axes.
Values absorb_transpositions(const Node& node) {
  const ProductShape shape(node);
  const Value a = node.inputs[0], b = node.inputs[1];
  if (a.node->is("transpose")) return {product(a.node->inputs[0], b, !shape.transpose_a, shape.transpose_b)};
  if (b.node->is("transpose")) return {product(a, b.node->inputs[0], shape.transpose_a, !shape.transpose_b)};
  return {};
}

Values lower_product(const Node& node) {
  const ProductShape shape(node);
  const Value a = node.inputs[0], b = node.inputs[1];
  if (shape.depth == 0 || (sums_over_rows(shape) && a.type().bytes() + b.type().bytes() > largest_held_operands))
    return {};
  return {call("packed_product", {a, call("pack", {b}, {{"transposed", shape.transpose_b}})},
               {{"transposed", shape.transpose_a}, {"columns", shape.columns}})};
}

// The rows and columns of a matrix that may be stored transposed.
std::pair<int64_t, int64_t> logical_shape(const Node& node) {
  const Shape& stored = node.inputs[0].shape();
  return node.attribute("transposed").boolean() ? std::pair{stored[1], stored[0]} : std::pair{stored[0], stored[1]};
}

cpu::Packing packing_of(DType dtype, int64_t depth, int64_t columns) {
  return dispatch_real(dtype, [&]<class T>(T) { return cpu::packing<T>(depth, columns); });
}

Op pack_op() {
  const auto packing = [](const Node& node) {
    const auto [depth, columns] = logical_shape(node);
    return packing_of(node.inputs[0].dtype(), depth, columns);
  };
  Op op{.name = "pack", .inputs = {{"b"}}, .per_thread = true};
  op.shape = [=](const Node& node) {
    return std::vector<Type>{{node.inputs[0].dtype(), {packing(node).panels, packing(node).panel_size}}};
  };
  op.rows = [](const Node&) { return RowRule{RowRule::map, {false}}; };
  op.cpu = [=](const Node& node, int64_t) {
    return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
      return Kernel{
          [layout = packing(node), transposed = node.attribute("transposed").boolean()](const KernelCall& call) {
            cpu::pack(layout, call.input<T>(0), transposed, {call.first_row, call.rows}, call.output<T>());
          }};
    });
  };
  return op;
}

template <class T>
Kernel packed_product_kernel(const Node& node, int64_t max_rows) {
  const cpu::Packing packing = cpu::packing<T>(logical_shape(node).second, node.outputs[0].shape[1]);
  const auto run = [packing, transposed = node.attribute("transposed").boolean(),
                    stored_columns = node.inputs[0].shape()[1]](const KernelCall& call) {
    const auto a = left_matrix(call.input<T>(0), transposed, call.first_row, call.rows, stored_columns);
    call.share(packing.panels, [&](int64_t first, int64_t count, std::byte* scratch) {
      cpu::product(a, packing, call.input<T>(1), {first, count}, call.output<T>(), scratch);
    });
  };
  return {run, cpu::product_scratch_bytes<T>(packing, max_rows)};
}

Op packed_product_op() {
  Op op{.name = "packed_product", .inputs = {{"a"}, {"packed"}}, .preferred_rows = rows_per_pass};
  op.shape = [](const Node& node) {
    return std::vector<Type>{
        {node.inputs[0].dtype(), {logical_shape(node).first, node.attribute("columns").integer()}}};
  };
  op.rows = [](const Node& node) { return RowRule{RowRule::map, {!node.attribute("transposed").boolean(), false}}; };
  op.cpu = [](const Node& node, int64_t max_rows) {
    return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) { return packed_product_kernel<T>(node, max_rows); });
  };
  op.cost = [](const Node& node) {
    return product_cost(logical_shape(node).first, logical_shape(node).second, node.outputs[0].shape[1]);
  };
  return op;
}

Value expand(Value x, int64_t axis) { return call("expand_dims", {x}, {{"axis", axis}}); }

// NumPy's rules. Only a product with a matrix on the right is worth a kernel; the others are sums of products.
Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) throw Error("a single number cannot be a factor; use *");
  const int64_t depth = a.shape().back(), other = b.shape()[std::max(b.rank() - 2, 0)];
  if (depth != other) {
    const bool transposed = b.rank() == 2 && b.shape()[1] == depth;
    throw Error(fmt::format("cannot multiply {} by {}: {} columns meet {} rows{}", to_string(a.shape()),
                            to_string(b.shape()), depth, other,
                            transposed ? "; did you mean the transpose of the second?" : "; they must be equal"));
  }
  if (b.rank() == 1) return sum(a * b, {-1});
  if (b.rank() == 2 && b.shape()[1] == 1) return sum(a * reshape(b, {depth}), {-1}, true);
  if (b.rank() > 2) return sum(expand(a, -1) * (a.rank() == 1 ? b : expand(b, -3)), {-2});
  Shape shape = a.shape();
  shape.pop_back();
  const Value flat = product(reshape(a, {element_count(shape), depth}), b, false, false);
  shape.push_back(b.shape()[1]);
  return reshape(flat, shape);
}

}  // namespace

ProductShape::ProductShape(const Node& node)
    : transpose_a(node.attribute("transpose_a").boolean()),
      transpose_b(node.attribute("transpose_b").boolean()),
      rows(node.inputs[0].shape()[transpose_a ? 1 : 0]),
      depth(node.inputs[0].shape()[transpose_a ? 0 : 1]),
      columns(node.inputs[1].shape()[transpose_b ? 0 : 1]) {}

void add_products(Registry& registry) {
  registry.add({
      .name = "product",
      .inputs = {{"a"}, {"b"}},
      .shape =
          [](const Node& node) {
            return std::vector<Type>{{node.inputs[0].dtype(), {ProductShape(node).rows, ProductShape(node).columns}}};
          },
      .gradient = product_gradient,
      .rows = product_rows,
      .cpu =
          [](const Node& node, int64_t max_rows) {
            return dispatch_real(node.outputs[0].dtype,
                                 [&]<class T>(T) { return product_kernel<T>(ProductShape(node), max_rows); });
          },
      .cost =
          [](const Node& node) {
            const ProductShape shape(node);
            return product_cost(shape.rows, shape.depth, shape.columns);
          },
      .simplify = absorb_transpositions,
      .lower_for_cpu = lower_product,
      .cuda = cuda_product(),
      .preferred_rows = 4 * rows_per_pass,
  });
  add_cuda_product_forms(registry);
  registry.add(pack_op());
  registry.add(packed_product_op());

  const auto define = [&](const char* name, const char* doc, Value (*rule)(Value, Value)) {
    registry.add({name, "Linear algebra", doc, {{"a"}, {"b"}}, {}, {"y"}, [rule](const Node& node) {
                    return Values{rule(node.inputs[0], node.inputs[1])};
                  }});
  };
  define("matmul", "a @ b. Zeros in a cost nothing, so a product with binary samples is a sum of rows of b.", matmul);
  define("dot", "a @ b, for vectors and matrices.", [](Value a, Value b) {
    if (b.rank() > 2) throw Error("b must be a vector or a matrix; use @ for a stack of matrices");
    return matmul(a, b);
  });
  define("outer", "Every element of a times every element of b, as a matrix.",
         [](Value a, Value b) { return reshape(a, {-1, 1}) * reshape(b, {1, -1}); });
}

}  // namespace gibbsflow::ops
