// Passes over loops.
#pragma once

#include "gibbsflow/graph/compile/simplify.h"

namespace gibbsflow {

// Drops what loops carry or give out that nothing reads.
Values prune_loops(const Values& results);

// Where an iteration ends by computing f(next) and starts by computing f(carried), carries that value over instead.
// This halves the gradients of a leapfrog trajectory. `results` must come from the simplifier.
Values carry_over(const Values& results, Simplifier& simplifier);

}  // namespace gibbsflow
