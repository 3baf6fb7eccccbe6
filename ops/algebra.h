// Arithmetic on graph values, so that gradient rules and definitions read as their equations.
#pragma once

#include <string_view>
#include <utility>

#include "gibbsflow/graph/core/op.h"

namespace gibbsflow::ops {

// Applies the op of that name. The first input must be set.
inline Value call(std::string_view op, Values inputs, Json::Object attributes = {}) {
  Graph& graph = inputs[0].graph();
  return graph.call(op, std::move(inputs), std::move(attributes));
}

inline Value literal(Value beside, double number) { return beside.graph().literal(number); }

inline Value operator-(Value a) { return call("negative", {a}); }
inline Value operator+(Value a, Value b) { return call("add", {a, b}); }
inline Value operator-(Value a, Value b) { return call("subtract", {a, b}); }
inline Value operator*(Value a, Value b) { return call("multiply", {a, b}); }
inline Value operator/(Value a, Value b) { return call("divide", {a, b}); }
inline Value operator+(double a, Value b) { return literal(b, a) + b; }
inline Value operator-(double a, Value b) { return literal(b, a) - b; }
inline Value operator*(double a, Value b) { return literal(b, a) * b; }
inline Value operator/(Value a, double b) { return a / literal(a, b); }

inline Value reshape(Value x, const Shape& shape) { return call("reshape", {x}, {{"shape", shape}}); }
inline Value broadcast_to(Value x, const Shape& shape) { return call("broadcast_to", {x}, {{"shape", shape}}); }

inline Value sum(Value x, const std::vector<int64_t>& axes, bool keepdims = false) {
  return call("sum", {x}, {{"axis", axes}, {"keepdims", keepdims}});
}

}  // namespace gibbsflow::ops
