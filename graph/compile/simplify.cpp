#include "gibbsflow/graph/compile/simplify.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "gibbsflow/graph/compile/rewrite.h"

namespace gibbsflow {
namespace {

// Larger constants are computed when the plan first runs, if at all: most are broadcasts that fuse away.
constexpr int64_t largest_folded = 64;

std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.type().bytes()};
}

size_t hash_of(const Json& json) {
  if (json.is_integer()) return json.integer();
  if (json.is_number()) return std::hash<double>()(json.number());
  if (json.is_string()) return std::hash<std::string>()(json.string());
  size_t hash = 0;
  if (json.is_array()) {
    for (const Json& item : json.array()) hash = kernels::scalar::mix(hash, hash_of(item));
  } else if (json.is_object()) {
    for (const auto& entry : json.object()) hash = kernels::scalar::mix(hash, hash_of(entry.second));
  }
  return hash;
}

size_t hash_of(const Node& node, const Values& inputs) {
  size_t hash = std::hash<const Op*>()(node.op);
  for (const Value input : inputs) hash = kernels::scalar::mix(hash, ValueHash()(input));
  if (node.is("constant")) return hash ^ std::hash<std::string_view>()(bytes_of(node.payload_as<Tensor>()));
  return kernels::scalar::mix(hash, hash_of(node.attributes));
}

bool same_work(const Node& a, const Node& b) {
  if (a.op != b.op || a.outputs != b.outputs || !(a.attributes == b.attributes)) return false;
  if (a.is("constant")) return bytes_of(a.payload_as<Tensor>()) == bytes_of(b.payload_as<Tensor>());
  return a.payload == b.payload;
}

// Whether its outputs follow from its inputs alone.
bool computes(const Node& node) {
  return !node.inputs.empty() && !node.op->reads_data && (node.op->cpu || node.op->view);
}

}  // namespace

Simplifier::Simplifier(Graph& graph) : graph_(graph), indexed_(graph.nodes().size()) {
  graph.interceptor = [this](const Node& node) { return intercept(node); };
}

Simplifier::~Simplifier() { graph_.interceptor = nullptr; }

Values Simplifier::copy(const Values& values) {
  return rewrite(values, [&](const Node& node, Values inputs) { return graph_.reapply(node, std::move(inputs)); });
}

const Node* Simplifier::find(const Node& node, const Values& inputs) {
  for (; indexed_ < graph_.nodes().size(); ++indexed_) {
    const Node& added = graph_.nodes()[indexed_];
    table_.emplace(hash_of(added, added.inputs), &added);
  }
  const auto [first, last] = table_.equal_range(hash_of(node, inputs));
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->inputs == inputs && same_work(*entry->second, node)) return entry->second;
  }
  return nullptr;
}

Values Simplifier::intercept(const Node& node) {
  if (node.op->simplify) {
    if (Values simpler = node.op->simplify(node); !simpler.empty()) return simpler;
  }
  const auto known = [](Value input) { return !input || constant_of(input) != nullptr; };
  const auto small = [](const Type& type) { return type.size() <= largest_folded; };
  if (computes(node) && !node.op->is_copy() && std::ranges::all_of(node.inputs, known) &&
      std::ranges::all_of(node.outputs, small)) {
    std::vector<Tensor> inputs;
    for (const Value input : node.inputs) inputs.push_back(input ? *constant_of(input) : Tensor());
    Values constants;
    for (Tensor& output : run_kernel(node, inputs)) constants.push_back(graph_.constant(std::move(output)));
    return constants;
  }
  const Node* twin = find(node, node.inputs);
  return twin ? twin->values() : Values{};
}

std::vector<Tensor> run_kernel(const Node& node, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs;
  std::vector<const void*> input_pointers;
  std::vector<void*> output_pointers;
  input_pointers.reserve(inputs.size());
  for (const Tensor& input : inputs) input_pointers.push_back(input.data());
  for (const Type& type : node.outputs) {
    outputs.push_back(node.op->view ? inputs[0].reshaped(type.shape) : Tensor::uninitialized(type));
    output_pointers.push_back(outputs.back().data());
  }
  if (!node.op->cpu || node.has_no_elements()) return outputs;
  const int64_t rows = rows_of(node, row_rule(node));
  const Kernel kernel = node.op->cpu(node, rows);
  const Tensor scratch = Tensor::uninitialized({DType::int64, {static_cast<int64_t>(kernel.scratch_bytes / 8 + 1)}});
  try {
    kernel.run({input_pointers.data(), output_pointers.data(), 0, rows, static_cast<std::byte*>(scratch.data()), {}});
  } catch (const DomainError& error) {
    throw node.origin->error(error.what());
  }
  return outputs;
}

std::optional<Tensor> fold(Value value) {
  const std::vector<const Node*> nodes = reachable({value});
  if (!std::ranges::all_of(nodes, [](const Node* node) { return computes(*node) || constant_of(node->output()); })) {
    return std::nullopt;
  }
  std::unordered_map<const Node*, std::vector<Tensor>> tensors;
  for (const Node* node : nodes) {
    std::vector<Tensor> inputs;
    for (const Value input : node->inputs) inputs.push_back(input ? tensors[input.node][input.index] : Tensor());
    tensors[node] = computes(*node) ? run_kernel(*node, inputs) : std::vector{node->payload_as<Tensor>()};
  }
  return tensors[value.node][value.index];
}

}  // namespace gibbsflow
