// Sends a sequence of operations to the device, for one placing of its buffers.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "gibbsflow/graph/cuda/device_plan.h"

namespace gibbsflow::cuda {

struct Placement {
  Driver* driver;
  Library* library;
  std::vector<void*> buffers;
  kernels::cuda::Status* status;
  int32_t* claimed;
  std::function<void(const HostCall&, const Placement&)> run_on_host;
  // Waits for all that is queued. Throws if the run has met a fault or is cancelled.
  std::function<void()> check_progress;
  // If set, each operation runs alone, through this.
  std::function<void(const Operation&, const std::function<void()>& run)> measure;

  void* at(const Address& address) const { return static_cast<std::byte*>(buffers[address.buffer]) + address.offset; }
};

// Returns a function that queues the whole sequence; the device may still be working when it returns. A sequence that
// needs only the device is recorded, and replayed as a CUDA graph. One with CPU ops is a flow graph, whose copies to
// the host are asynchronous nodes: no worker waits for the device. `sequence` and `placement` must outlive the
// function.
std::function<void()> make_dispatch(const Sequence& sequence, const Placement& placement);

}  // namespace gibbsflow::cuda
