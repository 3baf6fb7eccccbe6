// Eigendecomposition, linear systems and determinants. Each is worked out in float64, whatever its inputs' type.
#include <fmt/format.h>

#include <limits>

#include "gibbsflow/graph/compile/gradient.h"
#include "gibbsflow/kernels/cpu/factorise.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"

namespace gibbsflow::ops {
namespace {

namespace cpu = kernels::cpu;

Value transposed(Value x) { return call("transpose", {x}); }
Value times(Value a, Value b) { return call("matmul", {a, b}); }
Value identity_like(Value a) {
  return a.graph().call("eye", {}, {{"n", a.shape()[0]}, {"dtype", to_string(a.dtype())}});
}
Value as_matrix(Value b) { return b.rank() == 1 ? reshape(b, {b.shape()[0], 1}) : b; }
Type float64(Shape shape) { return {DType::float64, std::move(shape)}; }

int64_t square_size(Value a) {
  if (a.rank() != 2 || a.shape()[0] != a.shape()[1] || a.shape()[0] == 0) {
    throw Error(fmt::format("it needs a square matrix, not {}", to_string(a.shape())));
  }
  return a.shape()[0];
}

std::vector<Type> solution_type(const Node& node) {
  const Value a = node.inputs[0], b = node.inputs[1];
  if (a.rank() != 2 || a.type().size() == 0 || b.rank() < 1 || b.rank() > 2 || b.shape()[0] != a.shape()[0]) {
    throw Error(
        fmt::format("a, of shape {}, must be a matrix, and b, of shape {}, a vector or matrix with as many rows",
                    to_string(a.shape()), to_string(b.shape())));
  }
  Shape shape = b.shape();
  shape[0] = a.shape()[1];
  return {float64(shape)};
}

void require(bool holds, const char* cause) {
  if (!holds) throw DomainError(cause);
}

// Adds the op on float64, and its public form, which converts there and back.
void add_factorisation(Registry& registry, Op op, void (*run)(const Node&, const KernelCall&)) {
  Op wide = op;
  wide.name += "_float64";
  wide.family.clear();
  wide.cpu = [run](const Node& node, int64_t) {
    return Kernel{[run, &node](const KernelCall& call) { run(node, call); }};
  };
  wide.cost = [](const Node& node) {
    return 0.1 * static_cast<double>(node.inputs[0].type().size() * node.inputs[0].shape()[1]);
  };
  if (!wide.gradient) {
    wide.gradient = [name = op.name](const Backward& back) -> Values { throw no_gradient_error(back.node, name); };
  }
  registry.add(wide);

  op.shape = nullptr;
  op.gradient = nullptr;
  op.define = [name = wide.name](const Node& node) {
    Graph& graph = *node.graph;
    const DType dtype = node.inputs[0].dtype();
    const double epsilon =
        dtype == DType::float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    Values values = node.inputs;
    for (Value& value : values)
      value = call("within", {graph.cast(value, DType::float64)},
                   {{"low", -1e300}, {"high", 1e300}, {"what", "the matrix"}});
    values = graph.apply(graph.registry().at(name), values, Json::Object{{"epsilon", epsilon}});
    for (Value& value : values) value = graph.cast(value, dtype);
    return values;
  };
  registry.add(std::move(op));
}

// With F[i, j] = 1 / (w[j] - w[i]) off the diagonal: V (diag(dw) + F * (V^T dV)) V^T, made symmetric.
Values eigh_gradient(const Backward& back) {
  const Value values = back.node.output(0), vectors = back.node.output(1), identity = identity_like(vectors);
  Value inner = back.output_gradients[0] ? identity * back.output_gradients[0] : 0 * identity;
  if (const Value by_vectors = back.output_gradients[1]) {
    inner = inner + (1 - identity) * times(transposed(vectors), by_vectors) / (values - as_matrix(values) + identity);
  }
  const Value gradient = times(times(vectors, inner), transposed(vectors));
  return {0.5 * (gradient + transposed(gradient))};
}

Values solve_gradient(const Backward& back) {
  const Value by_b = call("solve", {transposed(back.input(0)), back.gradient()});
  return {-times(as_matrix(by_b), transposed(as_matrix(back.output()))), by_b};
}

}  // namespace

void add_factorisations(Registry& registry) {
  const std::string family = "Linear algebra";
  add_factorisation(
      registry,
      {.name = "eigh",
       .family = family,
       .doc = "The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.",
       .inputs = {{"a"}},
       .outputs = {"values", "vectors"},
       .shape =
           [](const Node& node) { return std::vector{float64({square_size(node.inputs[0])}), node.inputs[0].type()}; },
       .gradient = eigh_gradient},
      [](const Node& node, const KernelCall& call) {
        require(cpu::symmetric_eigen(call.input<double>(0), node.inputs[0].shape()[0], call.output<double>(0),
                                     call.output<double>(1)),
                "eigh did not converge; scale the matrix");
      });
  add_factorisation(registry,
                    {.name = "lstsq",
                     .family = family,
                     .doc = "The x of least norm that minimises |a @ x - b|; a may lack full rank. It has no gradient.",
                     .inputs = {{"a"}, {"b"}},
                     .outputs = {"x"},
                     .shape = solution_type},
                    [](const Node& node, const KernelCall& call) {
                      const Shape& a = node.inputs[0].shape();
                      const double tolerance =
                          node.attribute("epsilon").number() * static_cast<double>(std::min(a[0], a[1]));
                      cpu::least_squares(call.input<double>(0), a[0], a[1], call.input<double>(1),
                                         node.inputs[1].type().row_size(), tolerance, call.output<double>());
                    });
  add_factorisation(registry,
                    {.name = "solve",
                     .family = family,
                     .doc = "The x with a @ x = b, for a square matrix a.",
                     .inputs = {{"a"}, {"b"}},
                     .outputs = {"x"},
                     .shape =
                         [](const Node& node) {
                           square_size(node.inputs[0]);
                           return solution_type(node);
                         },
                     .gradient = solve_gradient},
                    [](const Node& node, const KernelCall& call) {
                      require(cpu::solve(call.input<double>(0), node.inputs[0].shape()[0], call.input<double>(1),
                                         node.inputs[1].type().row_size(), call.output<double>()),
                              "the matrix is singular; add a small ridge, or use lstsq");
                    });
  add_factorisation(registry,
                    {.name = "slogdet",
                     .family = family,
                     .doc = "The sign of the determinant, and the logarithm of its magnitude.",
                     .inputs = {{"a"}},
                     .outputs = {"sign", "logabsdet"},
                     .shape =
                         [](const Node& node) {
                           square_size(node.inputs[0]);
                           return std::vector(2, float64({}));
                         },
                     .gradient =
                         [](const Backward& back) {
                           const Value g = back.output_gradients[1];
                           return Values{g ? g * transposed(call("inv", {back.input(0)})) : g};
                         }},
                    [](const Node& node, const KernelCall& call) {
                      cpu::log_determinant(call.input<double>(0), node.inputs[0].shape()[0], call.output<double>(0),
                                           call.output<double>(1));
                    });
  add_factorisation(
      registry,
      {.name = "cholesky",
       .family = family,
       .doc = "The lower triangular l with l @ l.T = a. It has no gradient.",
       .inputs = {{"a"}},
       .shape = [](const Node& node) { return std::vector{float64(Shape(2, square_size(node.inputs[0])))}; }},
      [](const Node& node, const KernelCall& call) {
        require(cpu::cholesky(call.input<double>(0), node.inputs[0].shape()[0], call.output<double>()),
                "the matrix is not positive definite; add a small ridge");
      });
  registry.add({.name = "inv",
                .family = family,
                .doc = "The inverse of a square matrix.",
                .inputs = {{"a"}},
                .define = [](const Node& node) {
                  square_size(node.inputs[0]);
                  return Values{call("solve", {node.inputs[0], identity_like(node.inputs[0])})};
                }});
  registry.add({.name = "trace",
                .family = family,
                .doc = "The sum of a square matrix's diagonal.",
                .inputs = {{"a", Port::number}},
                .define = [](const Node& node) {
                  square_size(node.inputs[0]);
                  return Values{call("sum", {call("diag", node.inputs)})};
                }});
}

}  // namespace gibbsflow::ops
