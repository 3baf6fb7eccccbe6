#include "gibbsflow/graph/core/registry.h"

#include <fmt/format.h>

#include "gibbsflow/graph/core/elementwise.h"
#include "gibbsflow/graph/core/structural.h"

namespace gibbsflow {

Registry::Registry() {
  add_structural_ops(*this);
  add_checks(*this);
  add_elementwise_structure(*this);
}

void Registry::add(Op op) {
  if (op.name.empty()) throw Error("an op needs a name");
  if (ops_.contains(op.name) || models.contains(op.name)) {
    throw Error(fmt::format("there is already an op named \"{}\"", op.name));
  }
  if (op.function) complete_elementwise(op);
  if (!op.define && !(op.shape && (op.cpu || op.view || op.family.empty()))) {
    throw Error(fmt::format("the op \"{}\" needs a definition, or a shape rule and a CPU kernel", op.name));
  }
  const std::string name = op.name;
  ops_.emplace(name, std::make_shared<const Op>(std::move(op)));
}

const Op* Registry::find(std::string_view name) const {
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : found->second.get();
}

const Op& Registry::at(std::string_view name) const {
  if (const Op* op = find(name)) return *op;
  throw Error(fmt::format("the op \"{}\" is not registered", name));
}

std::vector<const Op*> Registry::ops() const {
  std::vector<const Op*> all;
  all.reserve(ops_.size());
  for (const auto& entry : ops_) all.push_back(entry.second.get());
  return all;
}

}  // namespace gibbsflow
