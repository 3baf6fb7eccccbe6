// The work of the ops that move elements, for all their rows, as any device's kernel takes it.
#pragma once

#include "gibbsflow/kernels/rearrangement.h"
#include "gibbsflow/ops/axes.h"

namespace gibbsflow::ops {

// Of a transpose, slice, unslice or concatenate node: one for each input.
std::vector<kernels::StridedCopy> copies_of(const Node& node);

// Of a gather or scatter node.
kernels::Lookup lookup_of(const Node& node);
std::string describe_bad_index(int64_t index, const kernels::Lookup& lookup);

}  // namespace gibbsflow::ops
