// Cuts a region into tiles that fit a core's cache and occupy the threads.
#pragma once

#include "gibbsflow/graph/schedule/memory_plan.h"

namespace gibbsflow {

// Where a region folds its rows, its tiles depend on shapes alone, so that sums repeat for any number of threads.
Tiling tile_for_cpu(const Region& region, const std::function<size_t(int64_t)>& scratch_bytes, int thread_count);

}  // namespace gibbsflow
