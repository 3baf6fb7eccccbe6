// Runs programs on a GPU.
#pragma once

#include <memory>

#include "gibbsflow/graph/cuda/driver.h"
#include "gibbsflow/graph/schedule/device.h"

namespace gibbsflow::cuda {

// Opens the module that $GIBBSFLOW_CUDA_MODULE names, or else libgibbsflow_cuda.so, which is looked for beside the
// program and then on the library path. No module, no driver or no GPU is an Error that says which.
std::shared_ptr<Driver> open_driver();

std::shared_ptr<Device> make_device(std::shared_ptr<Driver> driver, const DeviceOptions& options);

}  // namespace gibbsflow::cuda
