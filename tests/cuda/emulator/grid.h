// Runs the threads of a kernel launch on the host.
#pragma once

#include <functional>

#include "gibbsflow/graph/cuda/driver.h"
#include "running_thread.h"

namespace gibbsflow::testing {

// `current` is the compiled code's own pointer. Threads that never meet, or a write past the shared memory that the
// launch asked for, are a std::runtime_error.
void run_grid(const cuda::Launch& launch, RunningThread*& current, const std::function<void()>& kernel);

}  // namespace gibbsflow::testing
