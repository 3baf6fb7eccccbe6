// Cases of different shapes, such as photographs.
#pragma once

#include "gibbsflow/graph/expand/stage.h"

namespace gibbsflow {

// Expands the recipe. If a feed varies in shape, the part of the graph that sees the variation becomes one node, which
// compiles and runs that part for each case by itself.
Computation run_case_by_case_where_needed(Expansion& expansion, const Recipe& recipe);

}  // namespace gibbsflow
