#include "gibbsflow/graph/run/variable_store.h"

#include <fmt/format.h>

#include "gibbsflow/graph/format/definition.h"

namespace gibbsflow {

std::map<std::string, Type> VariableStore::types() const {
  std::map<std::string, Type> types;
  for (const auto& [name, slot] : slots_) types[name] = slot.current.type();
  return types;
}

Tensor VariableStore::get(const std::string& name) const {
  if (const auto found = slots_.find(name); found != slots_.end()) return device_->download(found->second.current);
  throw Error(
      fmt::format("no variable \"{}\" has been built or loaded{}", name, suggest(name, names_of(slots_), "variables")));
}

void VariableStore::set(const std::string& name, const Tensor& value) {
  const auto found = slots_.find(name);
  const Type* fixed = found != slots_.end() && found->second.in_use ? &found->second.current.type() : nullptr;
  if (fixed && fixed->shape != value.shape()) {
    throw Error(fmt::format("the variable \"{}\" has the shape {}, not {}", name, to_string(fixed->shape),
                            to_string(value.shape())));
  }
  Tensor uploaded = device_->upload(fixed ? value.as(fixed->dtype) : value);
  Slot& slot = slots_[name];
  slot.current = std::move(uploaded);
  ++slot.version;
}

VariableStore::Slot& VariableStore::use(const std::string& name, DType dtype) {
  Slot& slot = slots_.at(name);
  if (slot.current.dtype() != dtype) set(name, get(name).as(dtype));
  slot.in_use = true;
  return slot;
}

void VariableStore::erase_all(std::string_view prefix) {
  std::erase_if(slots_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
}

}  // namespace gibbsflow
