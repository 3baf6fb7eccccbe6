// How a stage with several batches computes the values that it saves.
#pragma once

#include <vector>

#include "gibbsflow/graph/expand/expansion.h"

namespace gibbsflow {

enum class Gathering {
  by_case,      // batch by batch, each row in its place
  whole_set,    // with all cases as one streamed batch
  first_batch,  // it reads no data, in a graph that takes only one size of batch
};

// One for each formula. The situations are those of a full batch and of the whole set.
std::vector<Gathering> choose_gatherings(const Model& model, const std::vector<NamedFormula>& formulas,
                                         const Situation& batch, const Situation& whole_set);

}  // namespace gibbsflow
