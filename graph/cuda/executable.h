// A device plan with its memory and compiled kernels.
#pragma once

#include <memory>

#include "gibbsflow/graph/cuda/device_plan.h"
#include "gibbsflow/graph/cuda/memory.h"
#include "gibbsflow/graph/schedule/device.h"

namespace gibbsflow::cuda {

// What the executables of one device share.
struct Resources {
  std::shared_ptr<Driver> driver;
  std::shared_ptr<Device> host;  // runs the ops that have only a CPU kernel
  std::shared_ptr<Profiler> profiler;
  std::function<std::shared_ptr<ResidentData>(const Node& read)> data_for;
};

std::unique_ptr<Executable> make_executable(Program program, DevicePlan plan, const Resources& resources);

}  // namespace gibbsflow::cuda
