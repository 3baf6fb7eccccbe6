// The sizes that a check gives to the dimensions that no data binds, and what else to try after a fault.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gibbsflow/graph/format/model.h"

namespace gibbsflow {

using Sizes = std::map<std::string, int64_t>;

class AssumedSizes {
 public:
  static constexpr int64_t of_varying_dimension = 192;

  explicit AssumedSizes(const Model& model);

  // No two are equal, so that confusing two dimensions is a fault.
  int64_t first_guess(const std::string& name);
  // Whether it stands first in some input's shape, and nowhere else in any.
  bool counts_cases(const std::string& name) const;

  // What was tried before a fault.
  struct Tried {
    Sizes sizes;
    std::map<std::string, Shape> inputs;
    std::set<int64_t> batches;  // that stages state
  };
  // Changes to `tried` that the fault's message suggests, the likeliest first.
  std::vector<Sizes> next_guesses(const Tried& tried, std::string_view fault) const;
  // The fault, with the assumptions that it mentions.
  std::string explain(const Tried& tried, const std::string& fault) const;

 private:
  bool may_take(const std::string& name, int64_t size, const Tried& tried) const;
  Sizes making_equal(const Shape& a, const Shape& b, const Tried& tried) const;

  std::map<std::string, std::vector<std::string>> axes_;  // by input; empty where an axis has no name
  Sizes first_guesses_;
};

}  // namespace gibbsflow
