// Sums, extremes and what is built from them.
#include "gibbsflow/kernels/cpu/reduce.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/axes.h"
#include "gibbsflow/ops/cuda/rules.h"
#include "gibbsflow/ops/families.h"

namespace gibbsflow::ops {
namespace {

using kernels::Reduction;
using Axes = std::vector<int64_t>;

AxisSpan span_of(const Node& node) {
  return {node.inputs[0].shape(), node.attribute("first").integer(), node.attribute("last").integer()};
}

void require_elements(const kernels::AxisView& view) {
  if (view.length == 0) throw Error("an axis of length 0 has no maximum or minimum");
}

Value is_equal(Value a, Value b) { return call("select_equal", {a, b}); }

// Equal extremes share the gradient. A product's is the product of the other factors, also where some are zero.
Value reduction_gradient(const Backward& back, Reduction kind) {
  const Value x = back.input(0), g = back.gradient();
  const auto again = [&](const char* op, Value value) { return call(op, {value}, back.node.attributes.object()); };
  if (kind == Reduction::sum) return broadcast_to(g, x.shape());
  if (kind != Reduction::prod)
    return is_equal(x, back.output()) * (g / again("reduce_sum", is_equal(x, back.output())));
  const Value zero = is_equal(x, literal(x, 0));
  return g * is_equal(again("reduce_sum", zero), zero) * again("reduce_prod", x + zero) / (x + zero);
}

// sum(c * x) = c * sum(x), which spares a copy of an x that is stored in any case: a bias's gradient is such a sum.
Values scale_after_summing(const Node& node) {
  const Node& product = *node.inputs[0].node;
  for (int i = 0; product.is("multiply") && i < 2; ++i) {
    const Value c = product.inputs[i], x = product.inputs[1 - i];
    const bool is_stored = !x.node->op->function || x.node->is("draw_bernoulli");
    if (constant_of(c) && c.type().size() == 1 && x.type() == product.outputs[0] && is_stored)
      return {c * node.graph->reapply(node, {x})[0]};
  }
  return {};
}

// Reduces a run of neighbouring axes, each to length 1.
Op reduction_op(const std::string& name, Reduction kind, RowRule::Kind across_rows) {
  Op op{.name = "reduce_" + name, .inputs = {{"x", Port::number}}};
  op.shape = [kind](const Node& node) {
    Type type = node.inputs[0].type();
    if (kind == Reduction::max || kind == Reduction::min) require_elements(span_of(node).of(type.rows()));
    std::fill(type.shape.begin() + node.attribute("first").integer(),
              type.shape.begin() + node.attribute("last").integer() + 1, 1);
    return std::vector{type};
  };
  op.gradient = [kind](const Backward& back) { return Values{reduction_gradient(back, kind)}; };
  op.rows = [across_rows](const Node& node) {
    return RowRule{node.attribute("first").integer() > 0 ? RowRule::map : across_rows, {true}};
  };
  op.cpu = [kind, across_rows](const Node& node, int64_t) {
    const bool whole = node.attribute("first").integer() == 0 && across_rows == RowRule::whole;
    return dispatch(node.outputs[0].dtype, [&]<class T>(T) {
      return Kernel{[=, span = span_of(node), all = node.inputs[0].shape()[0]](const KernelCall& call) {
        kernels::cpu::reduce(kind, span.of(whole ? all : call.rows), call.input<T>(0), call.output<T>());
      }};
    });
  };
  if (kind == Reduction::sum) op.simplify = scale_after_summing;
  op.cuda = cuda_reduction(name, span_of);
  return op;
}

// Keeps the axes, at length 1.
Value reduce(const std::string& name, Value x, Axes axes) {
  std::ranges::sort(axes);
  while (!axes.empty()) {
    const int64_t last = axes.back();
    int64_t first = last;
    for (; !axes.empty() && axes.back() >= first - 1; axes.pop_back()) first = axes.back();
    x = call("reduce_" + name, {x}, {{"first", first}, {"last", last}});
  }
  return x;
}

double count_along(Value x, const Axes& axes) {
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.shape()[axis]);
  return count;
}

Value mean(Value x, const Axes& axes) { return reduce("sum", x, axes) / count_along(x, axes); }

Value variance(const Node& node, Value x, const Axes& axes) {
  const Value centred = x - mean(x, axes);
  const double divisor = std::max(0.0, count_along(x, axes) - node.attribute("ddof").number("ddof"));
  return reduce("sum", centred * centred, axes) / divisor;
}

// The maximum, or 0 where that is infinite.
Value safe_shift(Value x, const Axes& axes) {
  const Value largest = call("stop_gradient", {reduce("max", x, axes)});
  return call("select", {call("isfinite", {largest}), largest, literal(x, 0)});
}

Value log_sum_exp_after(Value shifted, const Axes& axes) {
  return call("log", {reduce("sum", call("exp", {shifted}), axes)});
}

Value log_sum_exp(Value x, const Axes& axes) {
  const Value shift = safe_shift(x, axes);
  return shift + log_sum_exp_after(x - shift, axes);
}

Value log_softmax(Value x, const Axes& axes) {
  const Value shifted = x - safe_shift(x, axes);
  return shifted - log_sum_exp_after(shifted, axes);
}

Value truth(Value x) { return call("not_equal", {x, literal(x, 0)}); }

void add_summary(Registry& registry, const char* name, Port::Kind kind, const char* doc,
                 Value (*rule)(const Node&, Value, const Axes&), std::vector<Attribute> attributes = {}) {
  const auto define = [rule](const Node& node) {
    const Value x = node.inputs[0];
    const Axes axes = normalize_axes(node.attribute("axis"), x.rank());
    const Value kept = rule(node, x, axes);
    Shape shape;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
    }
    return Values{node.attribute("keepdims").boolean("keepdims") ? kept : reshape(kept, shape)};
  };
  attributes.insert(attributes.begin(), {{"axis", {}, "An axis or a list of them; all if left out."},
                                         {"keepdims", false, "Keeps those axes, at length 1."}});
  registry.add({.name = name,
                .family = "Reductions",
                .doc = doc,
                .inputs = {{"x", kind}},
                .attributes = std::move(attributes),
                .define = define});
}

// The first place of the extreme among the axes, counted row-major over them.
Value find_extreme(const char* op, Value x, const Axes& axes) {
  if (axes.size() == 1) return call(op, {x}, {{"axis", axes[0]}});
  if (std::ssize(axes) != x.rank()) throw Error("axis must be one axis, or left out");
  return reshape(call(op, {reshape(x, {x.type().size()})}, {{"axis", 0}}), Shape(x.rank(), 1));
}

// An op along one axis. `run` gets the view, the call, and a zero of the input's type.
template <class Run>
Op along_axis(const char* name, bool gives_places, bool reduces, const char* cuda_call, Run run) {
  Op op{.name = name, .inputs = {{"x", Port::number}}, .attributes = {{"axis", -1, "The axis to work along."}}};
  op.shape = [=](const Node& node) {
    const Shape& shape = node.inputs[0].shape();
    const int64_t axis = axis_of(node);
    if (reduces) require_elements({1, shape[axis], 1});
    return std::vector<Type>{
        {gives_places ? DType::int64 : node.inputs[0].dtype(), reduces ? with_axis(shape, axis, 1) : shape}};
  };
  op.rows = by_rows_unless_axis_0;
  op.cuda = cuda_scan(cuda_call);
  op.cpu = [=](const Node& node, int64_t) {
    const Shape& shape = node.inputs[0].shape();
    const int64_t axis = axis_of(node);
    return dispatch(node.inputs[0].dtype(), [&]<class T>(T) {
      const auto call_run = [=, span = AxisSpan(shape, axis, axis), all = shape[0]](const KernelCall& call) {
        run(span.of(axis == 0 ? all : call.rows), call, T{});
      };
      return Kernel{call_run, gives_places && !reduces ? shape[axis] * sizeof(int64_t) : 0};
    });
  };
  return op;
}

void add_scans(Registry& registry) {
  for (const auto& [name, kind] : {std::pair{"find_max", Reduction::max}, {"find_min", Reduction::min}}) {
    registry.add(along_axis(name, true, true,
                            kind == Reduction::max ? "find_extreme<{}, {}>(work, {}, Reduction::max, in0, out0);"
                                                   : "find_extreme<{}, {}>(work, {}, Reduction::min, in0, out0);",
                            [which = kind]<class T>(kernels::AxisView view, const KernelCall& call, T) {
                              kernels::cpu::find_extreme(which, view, call.input<T>(0), call.output<int64_t>());
                            }));
  }

  Op running_sum = along_axis("running_sum", false, false, "cumulative_sum<{}, {}>(work, {}, in0, out0);",
                              []<class T>(kernels::AxisView view, const KernelCall& call, T) {
                                kernels::cpu::cumulative_sum(view, call.input<T>(0), call.output<T>());
                              });
  running_sum.gradient = [](const Backward& back) {
    const Json::Object& axis = back.node.attributes.object();
    return Values{call("flip", {call("running_sum", {call("flip", {back.gradient()}, axis)}, axis)}, axis)};
  };
  registry.add(running_sum);

  registry.add({.name = "cumsum",
                .family = "Reductions",
                .doc = "Running sums along an axis.",
                .inputs = running_sum.inputs,
                .attributes = {{"axis", {}, "The axis to work along; if left out, x is flattened."}},
                .define = [](const Node& node) {
                  const Value x = node.attribute("axis").is_null() ? reshape(node.inputs[0], {-1}) : node.inputs[0];
                  return Values{call("running_sum", {x}, node.attributes.object())};
                }});

  Op argsort = along_axis("argsort", true, false, "sorting_order<{}, {}>(work, {}, in0, out0);",
                          []<class T>(kernels::AxisView view, const KernelCall& call, T) {
                            kernels::cpu::sorting_order(view, call.input<T>(0), call.output<int64_t>(),
                                                        reinterpret_cast<int64_t*>(call.scratch));
                          });
  argsort.family = "Reductions";
  argsort.doc = "The places that sort x along an axis; equal values keep their order.";
  registry.add(argsort);

  registry.add({.name = "sort",
                .family = "Reductions",
                .doc = "x in ascending order along an axis.",
                .inputs = argsort.inputs,
                .attributes = argsort.attributes,
                .define = [](const Node& node) {
                  const Json::Object& axis = node.attributes.object();
                  return Values{call("take_along_axis", {node.inputs[0], call("argsort", node.inputs, axis)}, axis)};
                }});
}

void add_softmax(Registry& registry, const char* name, const char* doc, bool logarithm) {
  registry.add({.name = name,
                .family = "Reductions",
                .doc = doc,
                .inputs = {{"x"}},
                .attributes = {{"axis", -1, "An axis or a list of them."}},
                .define = [logarithm](const Node& node) {
                  const Value y =
                      log_softmax(node.inputs[0], normalize_axes(node.attribute("axis"), node.inputs[0].rank()));
                  return Values{logarithm ? y : call("exp", {y})};
                }});
}

}  // namespace

void add_reductions(Registry& registry) {
  registry.add(reduction_op("sum", Reduction::sum, RowRule::sum));
  registry.add(reduction_op("prod", Reduction::prod, RowRule::whole));
  registry.add(reduction_op("max", Reduction::max, RowRule::max));
  registry.add(reduction_op("min", Reduction::min, RowRule::min));
  add_scans(registry);

  const Attribute ddof{"ddof", 0, "The divisor is the number of elements less this."};
#define RULE(formula) []([[maybe_unused]] const Node& node, Value x, const Axes& axes) -> Value { return formula; }
  add_summary(registry, "sum", Port::number, "The sum, accumulated in float64.", RULE(reduce("sum", x, axes)));
  add_summary(registry, "prod", Port::number, "The product.", RULE(reduce("prod", x, axes)));
  add_summary(registry, "max", Port::number, "The greatest element.", RULE(reduce("max", x, axes)));
  add_summary(registry, "min", Port::number, "The least element.", RULE(reduce("min", x, axes)));
  add_summary(registry, "mean", Port::real, "The mean.", RULE(mean(x, axes)));
  add_summary(registry, "var", Port::real, "The mean squared distance from the mean.", variance, {ddof});
  add_summary(registry, "std", Port::real, "The square root of var.", RULE(call("sqrt", {variance(node, x, axes)})),
              {ddof});
  add_summary(registry, "norm", Port::real, "The Euclidean norm.", RULE(call("sqrt", {reduce("sum", x * x, axes)})));
  add_summary(registry, "logsumexp", Port::real, "log(sum(exp(x))), without overflow.", RULE(log_sum_exp(x, axes)));
  add_summary(registry, "any", Port::number, "1 if any element is not 0.", RULE(truth(reduce("sum", truth(x), axes))));
  add_summary(registry, "all", Port::number, "1 if no element is 0.",
              RULE(1 - truth(reduce("sum", 1 - truth(x), axes))));
  add_summary(registry, "argmax", Port::number, "The first place of the greatest element.",
              RULE(find_extreme("find_max", x, axes)));
  add_summary(registry, "argmin", Port::number, "The first place of the least element.",
              RULE(find_extreme("find_min", x, axes)));
#undef RULE
  add_softmax(registry, "softmax", "exp(x) / sum(exp(x)), without overflow.", false);
  add_softmax(registry, "log_softmax", "x - logsumexp(x)", true);
}

}  // namespace gibbsflow::ops
