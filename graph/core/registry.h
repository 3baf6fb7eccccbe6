// The ops and built-in graph files that a model may use.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gibbsflow/graph/core/op.h"

namespace gibbsflow {

class Registry {
 public:
  using Files = std::map<std::string, std::string, std::less<>>;  // text by name

  // Starts with the engine's structural ops; standard_registry() adds the rest.
  Registry();

  // A name that is taken, or a descriptor that lacks a needed rule, is an Error.
  void add(Op op);

  const Op* find(std::string_view name) const;
  const Op& at(std::string_view name) const;
  std::vector<const Op*> ops() const;  // by name

  Files models;        // graphs that any graph may use as ops
  Files cuda_headers;  // by path, for the code that ops generate
  Files graphs;        // graphs that run by name

 private:
  std::map<std::string, std::shared_ptr<const Op>, std::less<>> ops_;
};

}  // namespace gibbsflow
