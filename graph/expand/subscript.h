// x[...], by NumPy's rules, for lists and tensors.
#pragma once

#include "gibbsflow/graph/expand/expansion.h"

namespace gibbsflow {

Term evaluate_subscript(const Formula& formula, const Context& context);

}  // namespace gibbsflow
