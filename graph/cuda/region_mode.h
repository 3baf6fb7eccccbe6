// Chooses how a region of rows runs on the GPU.
#pragma once

#include <functional>

#include "gibbsflow/graph/cuda/chain_code.h"
#include "gibbsflow/graph/schedule/schedule.h"

namespace gibbsflow::cuda {

// Either one kernel, in which each block takes a tile through the whole region, loops included, with its values in
// shared memory; or a kernel for each op, tile after tile.
struct RegionMode {
  bool in_blocks = false;
  int64_t tile_rows = 1;
  size_t tile_bytes = 0;
  int cluster = 1;  // blocks that share the reading of weights

  int64_t cluster_rows() const { return cluster * tile_rows; }
  Frame frame(const Region& region) const {
    return {.in_block = in_blocks,
            .max_rows = tile_rows,
            .tile_bytes = in_blocks ? tile_bytes : 0,
            .cluster = cluster,
            .cluster_rows = std::min(cluster_rows(), region.rows)};
  }
};

// The region's frame, unless the task is one that each tile of a loop computes for all rows.
Frame frame_for(const Task& task, Frame frame);

// Takes the mode that a rough model of the device says is quickest. `tile_bytes` gives the memory for so many rows.
RegionMode choose_mode(const Region& region, const std::function<size_t(int64_t)>& tile_bytes, const Properties& device,
                       size_t scratch_limit);

}  // namespace gibbsflow::cuda
