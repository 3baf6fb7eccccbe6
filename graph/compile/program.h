// A computation as a device receives it, and the passes that prepare it.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_set>

#include "gibbsflow/graph/core/op.h"

namespace gibbsflow {

// The engine's counters are in the host's memory; other parameters are variables, in the device's.
inline bool is_counter(const std::string& parameter) { return parameter.starts_with('#'); }

struct Program {
  std::shared_ptr<Graph> graph;
  Values results;
  size_t device_results = 0;  // the first results, which stay in the device's memory
  // Parameters that seldom change between runs. What depends only on them and constants is kept from run to run.
  std::set<std::string> steady;

  std::vector<const Node*> parameters() const;
  std::unordered_set<const Node*> steady_nodes() const;
};

// Values that suit a device better than a node's outputs, or none.
using Lowering = std::function<Values(const Node&)>;

// Simplifies, lowers and fuses; or with `optimize` off, only what running needs. Afterwards each result has memory of
// its own, and no loop's next value is the memory of a carried one.
Program prepare(Program program, const Lowering& lower, bool optimize);

// The value whose memory this one shares: itself, unless it comes from a view.
Value storage_of(Value value);

}  // namespace gibbsflow
