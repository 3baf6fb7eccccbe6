// The element-wise ops. kernels/scalar.h says what each function computes; here are their derivatives.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "gibbsflow/graph/compile/gradient.h"
#include "gibbsflow/graph/core/elementwise.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"

namespace gibbsflow::ops {
namespace {

using kernels::Function;

// The operands, the result, and the gradient by the result.
struct Point {
  Value a, b, c, y, g;
};

// The gradient by one operand, in the result's shape.
using Derivative = Value (*)(const Point&);

struct Primitive {
  const char* name;
  Function function;
  Port::Kind kind;
  const char* doc;  // null for an internal op
  int operands;
  std::vector<Derivative> derivatives = {};  // by operand; none if the function is flat
};

Value positive(Value x) { return call("select_less", {literal(x, 0), x}); }
Value choose(Value condition, Value a, Value b) { return call("select", {condition, a, b}); }
Value only_where(Value condition, Value g) { return choose(condition, g, literal(g, 0)); }
Value except_where(Value condition, Value g) { return choose(condition, literal(g, 0), g); }

#define GRADIENT(formula) []([[maybe_unused]] const Point& p) -> Value { return formula; }

std::vector<Primitive> primitives() {
  constexpr Port::Kind number = Port::number, real = Port::real;
  return {
      {"negative", Function::negative, number, "-x", 1, {GRADIENT(-p.g)}},
      {"abs", Function::abs, number, "|x|", 1, {GRADIENT(p.g * call("sign", {p.a}))}},
      {"sign", Function::sign, number, "-1, 0 or 1.", 1},
      {"add", Function::add, number, "a + b", 2, {GRADIENT(p.g), GRADIENT(p.g)}},
      {"subtract", Function::subtract, number, "a - b", 2, {GRADIENT(p.g), GRADIENT(-p.g)}},
      {"multiply", Function::multiply, number, "a * b", 2, {GRADIENT(p.g * p.b), GRADIENT(p.g * p.a)}},
      {"divide", Function::divide, real, "a / b", 2, {GRADIENT(p.g / p.b), GRADIENT(-(p.g / p.b * p.y))}},
      {"floor_divide", Function::floor_divide, number, "a // b, rounded down.", 2},
      {"mod",
       Function::mod,
       number,
       "a % b, with the sign of b.",
       2,
       {GRADIENT(p.g), GRADIENT(-(p.g * call("floor_divide", {p.a, p.b})))}},
      {"power",
       Function::power,
       number,
       "a ** b",
       2,
       {GRADIENT(p.g * only_where(p.b, p.b * call("power", {p.a, p.b - literal(p.b, 1)}))),
        GRADIENT(p.g * only_where(p.a, p.y * call("log", {p.a})))}},
      {"minimum",
       Function::minimum,
       number,
       "The smaller of a and b. At a tie, b gets the gradient.",
       2,
       {GRADIENT(only_where(positive(p.b - p.a), p.g)), GRADIENT(except_where(positive(p.b - p.a), p.g))}},
      {"maximum",
       Function::maximum,
       number,
       "The larger of a and b. At a tie, b gets the gradient.",
       2,
       {GRADIENT(only_where(positive(p.a - p.b), p.g)), GRADIENT(except_where(positive(p.a - p.b), p.g))}},
      {"sqrt", Function::sqrt, real, "The square root.", 1, {GRADIENT(0.5 * p.g / p.y)}},
      {"exp", Function::exp, real, "e ** x", 1, {GRADIENT(p.g * p.y)}},
      {"expm1", Function::expm1, real, "exp(x) - 1, accurate near 0.", 1, {GRADIENT(p.g * (1 + p.y))}},
      {"log", Function::log, real, "The natural logarithm.", 1, {GRADIENT(p.g / p.a)}},
      {"log1p", Function::log1p, real, "log(1 + x), accurate near 0.", 1, {GRADIENT(p.g / (1 + p.a))}},
      {"tanh", Function::tanh, real, "The hyperbolic tangent.", 1, {GRADIENT(p.g * (1 - p.y * p.y))}},
      {"sigmoid", Function::sigmoid, real, "1 / (1 + exp(-x))", 1, {GRADIENT(p.g * (p.y * (1 - p.y)))}},
      {"softplus",
       Function::softplus,
       real,
       "log(1 + exp(x)), without overflow.",
       1,
       {GRADIENT(p.g * call("sigmoid", {p.a}))}},
      {"sin", Function::sin, real, "The sine.", 1, {GRADIENT(p.g * call("cos", {p.a}))}},
      {"cos", Function::cos, real, "The cosine.", 1, {GRADIENT(-(p.g * call("sin", {p.a})))}},
      {"erf",
       Function::erf,
       real,
       "The error function.",
       1,
       {GRADIENT(2 * std::numbers::inv_sqrtpi * p.g * call("exp", {-(p.a * p.a)}))}},
      {"lgamma", Function::lgamma, real, "log |Gamma(x)|", 1, {GRADIENT(p.g * call("digamma", {p.a}))}},
      {"floor", Function::floor, real, "Rounds down.", 1},
      {"ceil", Function::ceil, real, "Rounds up.", 1},
      {"round", Function::round, real, "Rounds to the nearest whole number; a half goes to the even one.", 1},
      {"isfinite", Function::isfinite, real, "1 unless x is NaN or infinite.", 1},
      {"mix", Function::mix, Port::index, nullptr, 2},
      // These keep their operands' type; the public comparisons give float32.
      {"select_less", Function::less, number, nullptr, 2},
      {"select_less_equal", Function::less_equal, number, nullptr, 2},
      {"select_equal", Function::equal, number, nullptr, 2},
      {"select_not_equal", Function::not_equal, number, nullptr, 2},
      {"select",
       Function::where,
       number,
       nullptr,
       3,
       {GRADIENT(Value{}), GRADIENT(only_where(p.a, p.g)), GRADIENT(except_where(p.a, p.g))}},
  };
}

#undef GRADIENT

std::vector<Port> ports(int count, Port::Kind kind) {
  if (count == 1) return {{"x", kind}};
  std::vector<Port> all{{"a", kind}, {"b", kind}, {"c", kind}};
  all.resize(count);
  return all;
}

bool is_number(Value value, double number) {
  const Tensor* tensor = constant_of(value);
  return tensor && tensor->size() == 1 && tensor->at(0) == number;
}

// Only identities that hold in floating point, or to rounding.
Value simplified(const Node& node) {
  const Function function = *node.op->function;
  const Value a = node.inputs[0], b = node.inputs.back();
  const auto negated = [](Value value) { return value.node->is("negative") ? value.node->inputs[0] : Value{}; };
  if (function == Function::negative) return negated(a);
  if (function == Function::add || function == Function::subtract) {
    const bool adds = function == Function::add;
    if (is_number(b, 0)) return a;
    if (is_number(a, 0) && adds) return b;
    if (negated(b)) return adds ? a - negated(b) : a + negated(b);
    if (negated(a) && adds) return b - negated(a);
  }
  if ((function == Function::multiply || function == Function::divide || function == Function::power) &&
      is_number(b, 1))
    return a;
  if (function == Function::multiply && (is_number(a, 1) || is_number(a, -1))) return is_number(a, 1) ? b : -b;
  if (function == Function::where && constant_of(a) && a.type().size() == 1)
    return node.inputs[is_number(a, 0) ? 2 : 1];
  if (function == Function::power) {
    if (is_number(b, 2)) return a * a;
    if (is_number(b, 3)) return a * a * a;
    if (is_number(b, 4)) return (a * a) * (a * a);
    if (is_number(b, 0.5)) return call("sqrt", {a});
  }
  return {};
}

// Broadcasting is put off until something needs the elements, which an element-wise op does not.
Values simplify_elementwise(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) input = input.node->is("broadcast_to") ? input.node->inputs[0] : input;
  const Value result = inputs == node.inputs ? simplified(node) : node.graph->apply(*node.op, inputs)[0];
  return result ? Values{broadcast_to(result, node.outputs[0].shape)} : Values{};
}

Op primitive_op(const Primitive& primitive) {
  Op op{.name = primitive.name,
        .family = primitive.doc ? "Arithmetic" : "",
        .doc = primitive.doc ? primitive.doc : "",
        .inputs = ports(primitive.operands, primitive.kind),
        .simplify = simplify_elementwise,
        .function = primitive.function,
        .stops_gradient = primitive.derivatives.empty()};
  if (op.stops_gradient) return op;
  op.gradient = [derivatives = primitive.derivatives](const Backward& back) {
    Values operands = back.node.inputs, gradients(operands.size());
    operands.resize(3);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!back.wanted[i]) continue;
      const Value full = derivatives[i]({operands[0], operands[1], operands[2], back.output(), back.gradient()});
      if (full) gradients[i] = sum_to_shape(full, operands[i].shape());
    }
    return gradients;
  };
  return op;
}

Value compare(const char* op, Value a, Value b) { return a.graph().cast(call(op, {a, b}), DType::float32); }
Value truth(Value x) { return compare("select_not_equal", x, literal(x, 0)); }

// The result takes its type from a and b, or from the condition if both are plain numbers.
Value where(Value condition, Value a, Value b) {
  Graph& graph = a.graph();
  const bool plain = a.node->is("literal") && b.node->is("literal");
  const DType dtype = plain ? condition.dtype() : (a + b).dtype();
  if (plain || condition.dtype() == dtype) return choose(condition, a, b);
  return choose(graph.cast(truth(condition), dtype), a, b);
}

// At a tie `maximum` favours b and the gap favours a, so each gets half the gradient. Equal infinities have no gap.
Value log_add_exp(Value a, Value b) {
  const Value gap = choose(positive(a - b), b - a, a - b);
  return call("maximum", {a, b}) + call("softplus", {only_where(call("select_equal", {gap, gap}), gap)});
}

Values clip(const Node& node) {
  const Value x = node.inputs[0], low = node.inputs[1], high = node.inputs[2];
  const Value raised = low ? call("maximum", {x, low}) : x;
  return {high ? call("minimum", {raised, high}) : raised};
}

Value gradient(Value y, Value x) {
  if (x.node->is("literal"))
    throw Error("x is a plain number; make it a node or an input with a type, as in float32(1.5)");
  if (x.dtype() == DType::int64) throw Error("x is int64, which has no gradient");
  const Value result = differentiate(y.graph().settle(y), {x})[0];
  return result ? result : broadcast_to(x.graph().scalar(0, x.dtype()), x.shape());
}

}  // namespace

void add_arithmetic(Registry& registry) {
  for (const Primitive& primitive : primitives()) registry.add(primitive_op(primitive));
  registry.add({.name = "digamma",
                .family = "Arithmetic",
                .doc = "The derivative of lgamma.",
                .inputs = {{"x"}},
                .function = Function::digamma});

  // Their ports convert nothing, so that plain numbers keep adapting.
  registry.add({.name = "clip",
                .family = "Arithmetic",
                .doc = "minimum(maximum(x, low), high), less a bound that is null.",
                .inputs = {{"x", Port::any}, {"low", Port::any, Port::optional}, {"high", Port::any, Port::optional}},
                .define = clip});
  const auto define = [&](const char* name, std::vector<std::string> inputs, const char* doc,
                          Value (*rule)(const Values&), const char* family = "Arithmetic") {
    Op op{.name = name, .family = family, .doc = doc, .define = [rule](const Node& node) {
            return Values{rule(node.inputs)};
          }};
    for (std::string& input : inputs) op.inputs.push_back({std::move(input), Port::any});
    registry.add(std::move(op));
  };
#define RULE(formula) [](const Values& in) -> Value { return formula; }
  define("square", {"x"}, "x * x", RULE(in[0] * in[0]));
  define("log2", {"x"}, "The logarithm to base 2.", RULE(call("log", {in[0]}) / std::numbers::ln2));
  define("log10", {"x"}, "The logarithm to base 10.", RULE(call("log", {in[0]}) / std::numbers::ln10));
  define("logaddexp", {"a", "b"}, "log(exp(a) + exp(b)), without overflow.", RULE(log_add_exp(in[0], in[1])));
  define("less", {"a", "b"}, "a < b, as 1 or 0.", RULE(compare("select_less", in[0], in[1])));
  define("less_equal", {"a", "b"}, "a <= b", RULE(compare("select_less_equal", in[0], in[1])));
  define("greater", {"a", "b"}, "a > b", RULE(compare("select_less", in[1], in[0])));
  define("greater_equal", {"a", "b"}, "a >= b", RULE(compare("select_less_equal", in[1], in[0])));
  define("equal", {"a", "b"}, "a == b", RULE(compare("select_equal", in[0], in[1])));
  define("not_equal", {"a", "b"}, "a != b", RULE(compare("select_not_equal", in[0], in[1])));
  define("isnan", {"x"}, "1 where x is NaN.", RULE(compare("select_not_equal", in[0], in[0])));
  define("logical_not", {"x"}, "not x: 1 where x is 0.", RULE(compare("select_equal", in[0], literal(in[0], 0))));
  define("logical_and", {"a", "b"}, "a and b", RULE(truth(in[0]) * truth(in[1])));
  define("logical_or", {"a", "b"}, "a or b", RULE(call("maximum", {truth(in[0]), truth(in[1])})));
  define("where", {"condition", "a", "b"}, "a where the condition is not 0, else b.", RULE(where(in[0], in[1], in[2])));
  define("float32", {"x"}, "Converts to float32.", RULE(in[0].graph().cast(in[0], DType::float32)), "Formulas");
  define("float64", {"x"}, "Converts to float64.", RULE(in[0].graph().cast(in[0], DType::float64)), "Formulas");
  define("int64", {"x"}, "Converts to int64, rounding towards zero.", RULE(in[0].graph().cast(in[0], DType::int64)),
         "Formulas");
  define("cast_like", {"x", "other"}, "Converts x to the type of the other value.",
         RULE(in[0].graph().cast(in[0], in[1].dtype())), "Formulas");
  define("gradient", {"y", "x"}, "The derivative of the sum of y by x, which is an input, a variable or a node.",
         RULE(gradient(in[0], in[1])), "Formulas");
#undef RULE
}

}  // namespace gibbsflow::ops
