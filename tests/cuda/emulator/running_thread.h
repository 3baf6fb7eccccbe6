// What emulated CUDA code knows about the thread that is running it.
#pragma once

#include <cstdint>

namespace gibbsflow::testing {

struct RunningThread {
  struct Axis {
    unsigned x;
  };

  enum Group { warp, whole_block, cluster };

  Axis thread, block, threads, blocks;
  char* shared;
  char* const* cluster_shared;  // by rank
  // Waits for the rest of the group, and returns the values that all of them brought.
  const uint64_t* (*meet)(Group group, uint64_t value);
};

}  // namespace gibbsflow::testing
