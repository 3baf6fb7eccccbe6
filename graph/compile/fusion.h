// Joins element-wise neighbours into fused programs.
#pragma once

#include "gibbsflow/graph/compile/program.h"

namespace gibbsflow {

// What is computed once, from steady parameters, is never joined to what is computed at each run.
Values fuse_elementwise(const Program& program);

}  // namespace gibbsflow
