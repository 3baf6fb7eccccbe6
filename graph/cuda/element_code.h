// The CUDA code for one element of a chain's element-wise part.
#pragma once

#include <string>

#include "gibbsflow/graph/cuda/chain_code.h"

namespace gibbsflow::cuda {

// Defines `T`, `first` (the flat index at which the work's rows start) and element(Spot, the last head's value).
// It reads the pointers port0... and, for the first `held_heads` heads, held0...; and writes result0... If
// `ports_constant`, nothing in the kernel writes the ports, so their loads may move ahead of stores.
std::string element_code(const Chain& chain, size_t held_heads, bool ports_constant, CodeContext& context);

// The number under which the node's own code reports a fault.
int site_of(const Node& node, CodeContext& context);

}  // namespace gibbsflow::cuda
