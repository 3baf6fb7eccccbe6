// What formulas can call, described alike whether it is written in C++ or in JSON.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gibbsflow/gibbsflow.h"

namespace gibbsflow::cli {

struct ReferenceEntry {
  std::string name, family;
  std::string usage;  // as in a formula, or for a shipped graph a command
  std::string doc;
  std::vector<Attribute> attributes = {};  // a shipped graph's params
  std::vector<std::string> notes = {};     // sentences on its outputs, variables and stages
};

// By family and then by name, with the predefined names and the shipped graphs last.
std::vector<ReferenceEntry> reference(const std::shared_ptr<const Registry>& registry);

}  // namespace gibbsflow::cli
