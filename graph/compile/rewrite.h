// Building changed copies of a graph's nodes.
#pragma once

#include <functional>

#include "gibbsflow/graph/core/structural.h"

namespace gibbsflow {

// Makes a node's new outputs, given its new inputs.
using RewriteRule = std::function<Values(const Node& node, Values inputs)>;

// Visits every node that `results` need, inputs first, and returns what the results become.
Values rewrite(const Values& results, const RewriteRule& rule);

// The node itself if `inputs` are its own, else a copy on them.
Values keep_or_reapply(const Node& node, Values inputs);

// `values` with the loop's carried values, and its iteration count if one is given, replaced.
Values substitute(const Loop& loop, const Values& values, const Values& carried, Value iteration = {});

// The loop's outputs, computed by `count` copies of its body.
Values unroll(const Loop& loop);

}  // namespace gibbsflow
