#include "gibbsflow/graph/schedule/device.h"

#include <fmt/format.h>

#include "gibbsflow/graph/cuda/cuda_device.h"
#include "gibbsflow/graph/schedule/cpu_device.h"

namespace gibbsflow {

std::shared_ptr<Device> open_device(const std::string& name, const DeviceOptions& options) {
  if (name == "cpu") return make_cpu_device(options);
  if (name == "cuda") return cuda::make_device(cuda::open_driver(), options);
  throw Error(fmt::format("there is no device \"{}\"{}", name, suggest(name, {"cpu", "cuda"}, "devices")));
}

}  // namespace gibbsflow
