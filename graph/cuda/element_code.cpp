#include "gibbsflow/graph/cuda/element_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace gibbsflow::cuda {
namespace {

using kernels::Function;

constexpr std::array function_names{
#define GIBBSFLOW_NAME(name, operands, expression) #name,
    GIBBSFLOW_FUNCTIONS(GIBBSFLOW_NAME)
#undef GIBBSFLOW_NAME
};

// The place in a broadcast input of the element `i`: a term for each run of axes that the input has.
std::string broadcast_index(Shape input, const Shape& shape) {
  input.insert(input.begin(), shape.size() - input.size(), 1);
  std::vector<std::string> terms;
  int64_t inner = 1, stride = 1;
  for (size_t axis = shape.size(); axis > 0;) {
    int64_t length = 1;
    for (; axis > 0 && input[axis - 1] == shape[axis - 1]; --axis) length *= shape[axis - 1];
    if (length > 1)
      terms.push_back(fmt::format("i / {}u{} * {}u", inner, axis == 0 ? "" : fmt::format(" % {}u", length), stride));
    inner *= length;
    stride *= length;
    if (axis > 0) inner *= shape[--axis];
  }
  return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
}

class ElementWriter {
 public:
  ElementWriter(const Chain& chain, size_t held_heads, bool ports_constant, CodeContext& context)
      : chain_(chain),
        type_(chain.type()),
        held_heads_(held_heads),
        ports_constant_(ports_constant),
        context_(context) {}

  std::string write() {
    if (chain_.tail) write_tail(*chain_.tail->node, chain_.tail->fusion);
    for (const Node* follower : chain_.followers) {
      const Value source = chain_.source_of(follower->inputs[0]);
      const std::string value = chain_.tail ? names_.at(source) : load(*follower, source);
      const std::string output =
          follower->op->view ? "" : fmt::format("auto* const out0 = result{};\n", output_number(follower->output()));
      body_ += fmt::format("{{\nconst Work work = whole_work.at_site({});\nconst T value = {};\n{}{}\n}}\n",
                           follower->op->cuda.explain ? site_of(*follower, context_) : 0, value, output,
                           follower->op->cuda.each(*follower));
    }
    context_.headers.insert("kernels/cuda/elementwise.cuh");
    return fmt::format(
        "using T = {};\nconst Work& whole_work = work;\nconst Place first = Place(first_row) * {};\n{}"
        "const auto element = [&](Spot spot, T head) {{\nconst Place i = spot.at - first;\n{}}};\n",
        cuda_type(type_.dtype), type_.row_size(), before_, body_);
  }

 private:
  size_t output_number(Value value) const { return std::ranges::find(chain_.outputs, value) - chain_.outputs.begin(); }

  std::string load(const Node& member, Value input) const {
    const size_t head = std::ranges::find(chain_.heads, input.node) - chain_.heads.begin();
    if (head < chain_.heads.size()) return head < held_heads_ ? fmt::format("held{}[i]", head) : "head";
    const std::string place =
        fmt::format("port{} + ({})", *chain_.port_of(member, input, 0), broadcast_index(input.shape(), type_.shape));
    return fmt::format("{}({})", ports_constant_ ? "__ldg" : "*", place);
  }

  // Single numbers are loaded, and streams keyed, once a thread.
  void write_tail(const Node& node, const Fusion& fusion) {
    size_t next = 0;
    for (const Value input : fusion.inputs) {
      const bool single = input.type().size() == 1 && std::ranges::count(chain_.heads, input.node) == 0;
      (single ? before_ : body_) +=
          fmt::format("const {} v{} = {};\n", cuda_type(input.dtype()), next++, load(node, input));
    }
    for (size_t i = 0; i < fusion.members.size(); ++i)
      write_instruction(node, *fusion.members[i], fusion.program.instructions[i], next++);
    for (const Value output : node.values()) {
      names_[output] = fmt::format("v{}", fusion.program.outputs[output.index]);
      if (output_number(output) < chain_.outputs.size())
        body_ += fmt::format("result{}[i] = {};\n", output_number(output), names_[output]);
    }
  }

  void write_instruction(const Node& node, const Node& member, const kernels::FusedProgram::Instruction& instruction,
                         size_t number) {
    const auto [function, operands, draw_site] = instruction;
    std::string value;
    if (function < Function::uniform) {
      value = fmt::format("functions::{}_of<T>(v{})", function_names[static_cast<size_t>(function)],
                          fmt::join(operands.begin(), std::ranges::find(operands, -1), ", v"));
    } else {
      before_ += fmt::format("const uint64_t stream{} = scalar::mix(v{}, {}ull);\n", number, operands[0], draw_site);
      value = fmt::format("spot.{}<T>(stream{})", function == Function::normal ? "normal" : "uniform", number);
    }
    if (function == Function::bernoulli) {
      const int site =
          context_.site(&member, {&node, member.origin, [](double p, int64_t) { return describe_bad_probability(p); }});
      body_ += fmt::format("if (!(v{0} >= 0 && v{0} <= 1)) work.at_site({1}).fail({2}, v{0});\n", operands[1], site,
                           type_.rank() == 0 ? "-1" : fmt::format("spot.at / {}", type_.row_size()));
      value = fmt::format("{} < v{} ? T(1) : T(0)", value, operands[1]);
    }
    body_ += fmt::format("const T v{} = {};\n", number, value);
  }

  const Chain& chain_;
  const Type& type_;
  size_t held_heads_;
  bool ports_constant_;
  CodeContext& context_;
  std::string before_, body_;
  ValueMap<std::string> names_;
};

}  // namespace

std::string element_code(const Chain& chain, size_t held_heads, bool ports_constant, CodeContext& context) {
  return ElementWriter(chain, held_heads, ports_constant, context).write();
}

int site_of(const Node& node, CodeContext& context) {
  return context.site(&node, {&node, node.origin, [&node](double value, int64_t place) {
                                return node.op->cuda.explain(node, value, place);
                              }});
}

}  // namespace gibbsflow::cuda
