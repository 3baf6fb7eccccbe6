// What emulated CUDA code knows about the thread that is running it.
#pragma once

#include <cstdint>

namespace gibbsflow::testing {

struct RunningThread {
  struct Axis {
    unsigned x;
  };

  Axis thread, block, threads, blocks;
  char* shared;
  // Waits for the rest of the warp or block, and returns the values that all of them brought.
  const uint64_t* (*meet)(bool warp_only, uint64_t value);
};

}  // namespace gibbsflow::testing
