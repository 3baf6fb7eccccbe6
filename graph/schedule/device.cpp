#include "gibbsflow/graph/schedule/device.h"

#include <fmt/format.h>

#include "gibbsflow/graph/schedule/cpu_device.h"

namespace gibbsflow {

std::shared_ptr<Device> open_device(const std::string& name, const DeviceOptions& options) {
  if (name == "cpu") return make_cpu_device(options);
  throw Error(fmt::format("this build has no device \"{}\"{}", name, suggest(name, {"cpu"}, "devices")));
}

}  // namespace gibbsflow
