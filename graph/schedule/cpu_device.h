// Runs a schedule's regions as the nodes of a oneTBB flow graph, and their tiles in parallel.
#pragma once

#include "gibbsflow/graph/schedule/device.h"

namespace gibbsflow {

constexpr int max_threads = 1024;

// With one thread it runs on the caller's, and may be used inside another device's kernel.
std::shared_ptr<Device> make_cpu_device(const DeviceOptions& options);

}  // namespace gibbsflow
