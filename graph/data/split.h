// The choice of a data set's cases.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace gibbsflow {

// The options act in this order. A count larger than what is left takes all that is left.
struct Split {
  std::optional<int64_t> seed;  // shuffles, the same way on every machine
  std::optional<int64_t> skip_per_class;
  std::optional<int64_t> per_class;
  std::optional<int64_t> skip;
  std::optional<int64_t> take;

  bool needs_labels() const { return skip_per_class || per_class; }

  // The places of the chosen cases among `count`, ascending. `labels` has one a case, if they are needed.
  std::vector<int64_t> select(int64_t count, std::span<const int64_t> labels) const;
};

}  // namespace gibbsflow
