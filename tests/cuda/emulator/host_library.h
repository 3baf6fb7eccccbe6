// Generated CUDA source, built by the host's compiler.
#pragma once

#include <string>

#include "gibbsflow/graph/cuda/driver.h"

namespace gibbsflow::testing {

class HostLibrary final : public cuda::Library {
 public:
  // Where the toolkit is installed, NVRTC must accept the source too. The host's compiler waits for the first launch.
  explicit HostLibrary(std::string source);
  ~HostLibrary() override;
  HostLibrary(const HostLibrary&) = delete;
  HostLibrary& operator=(const HostLibrary&) = delete;

  // The launch's pointers must be the host's.
  void run(const cuda::Launch& launch);

 private:
  void build();

  std::string source_;
  void* module_ = nullptr;
};

}  // namespace gibbsflow::testing
