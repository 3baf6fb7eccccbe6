// The one descriptor of an operator. Validation, the op reference, the compiler's passes and the conformance tests are
// all driven from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/cuda_kernel.h"
#include "gibbsflow/graph/core/graph.h"
#include "gibbsflow/graph/core/kernel.h"
#include "gibbsflow/kernels/fused_program.h"

namespace gibbsflow {

struct Port {
  // The inputs at `real` and `number` ports are converted to one common type, which is a float if any port is `real`.
  enum Kind { real, number, index, any };
  enum Count { one, optional, list };  // a list is the last port, and takes any number of values

  std::string name;
  Kind kind = real;
  Count count = one;
};

struct Attribute {
  std::string name;
  Json fallback = {};  // the default
  std::string doc = {};
  bool required = false;
  std::vector<std::string> choices = {};  // of a string, if they are limited
};

// How an op's work divides along axis 0.
struct RowRule {
  enum Kind {
    whole,  // it does not
    map,    // each row of the outputs needs only that row of the split inputs
    sum,    // the one output is the sum of what the op gives for each run of rows of the split inputs
    max,    // ... or their maximum
    min,
  };

  Kind kind = whole;
  std::vector<bool> split = {};  // by input; the others are read whole
};

// What a gradient rule is given: the derivative of the objective by each output (unset where it is zero), and the
// inputs whose derivatives are needed.
struct Backward {
  const Node& node;
  Values output_gradients;
  std::vector<bool> wanted;

  Value input(int index) const { return node.inputs[index]; }
  Value output() const { return node.output(); }
  Value gradient() const { return output_gradients[0]; }
};

struct Op {
  std::string name;
  std::string family =
      {};  // its heading in the op reference; an op without one is internal, and formulas cannot call it
  std::string doc = {};
  std::vector<Port> inputs = {};
  std::vector<Attribute> attributes = {};  // a formula may give them in order, after the inputs
  std::vector<std::string> outputs = {"y"};

  // An op is either defined by other ops, from a node that has no outputs yet, and then needs nothing below...
  std::function<Values(const Node&)> define = {};

  // ...or has a shape rule and a kernel. The rule throws an Error that gives the shape found and the shape wanted.
  std::function<std::vector<Type>(const Node&)> shape = {};
  // A value for each wanted input, in that input's shape; unset means zero. Without a rule, differentiating the op is
  // an error, unless it `stops_gradient`.
  std::function<Values(const Backward&)> gradient = {};
  std::function<RowRule(const Node&)> rows = {};
  // Prepares the kernel for calls of at most `max_rows` rows.
  std::function<Kernel(const Node&, int64_t max_rows)> cpu = {};
  // Roughly the nanoseconds that one core needs; by default, those of one pass over the inputs and outputs.
  std::function<double(const Node&)> cost = {};
  // Cheaper values that equal the node's outputs, or none.
  std::function<Values(const Node&)> simplify = {};
  // The same, into ops that suit only the CPU, such as a product with packed weights.
  std::function<Values(const Node&)> lower_for_cpu = {};
  // Without these, the op runs on the CPU between copies.
  CudaRules cuda = {};
  // Set for an element-wise op, which is fused with its neighbours and needs neither `rows` nor `cpu`.
  std::optional<kernels::Function> function = {};

  int64_t preferred_rows = 1;   // fewer in one call make the kernel slower
  bool stops_gradient = false;  // its derivative is zero
  bool view = false;            // the output is the first input's memory; a kernel, if any, only checks it
  bool per_thread = false;      // as cheap to compute on each core that reads it as to fetch from another
  bool reads_data = false;      // its outputs can change while its inputs do not
  bool draws = false;           // its definition gets the inputs `key` and `cases` and the attribute `site`

  bool is_copy() const { return function == kernels::Function::copy; }
  const Port& port(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
};

// The rule of an op whose inputs all run along axis 0 with its outputs.
inline RowRule all_by_rows(const Node& node) {
  return node.outputs[0].rank() == 0 ? RowRule{} : RowRule{RowRule::map, std::vector<bool>(node.inputs.size(), true)};
}

inline RowRule row_rule(const Node& node) { return node.op->rows ? node.op->rows(node) : RowRule{}; }

// The rows that a node's work runs along: those of its split inputs if it folds them, else those of its outputs.
inline int64_t rows_of(const Node& node, const RowRule& rule) {
  if (rule.kind == RowRule::whole || rule.kind == RowRule::map) return node.outputs[0].rows();
  return node.inputs[std::find(rule.split.begin(), rule.split.end(), true) - rule.split.begin()].type().rows();
}

}  // namespace gibbsflow
