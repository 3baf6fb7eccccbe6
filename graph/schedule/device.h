// The seam between the runner and whatever executes its programs.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <span>
#include <string>

#include "gibbsflow/graph/compile/program.h"
#include "gibbsflow/graph/schedule/profiler.h"

namespace gibbsflow {

// Thrown out of a run that was asked to stop. Its results are then rubbish.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "cancelled"; }
};

// The memory for one run. Variables, and the results that replace them, are in the device's memory; the engine's
// counters and all other results are in the host's.
struct Bindings {
  std::span<void* const> parameters;  // in the order of Program::parameters()
  std::span<void* const> results;
  bool steady_changed = true;
  const std::atomic<bool>* cancel = nullptr;
  // The run that will probably follow, which an executable that runs ahead may start before it waits for this one.
  const Bindings* next = nullptr;
  bool started = false;  // this run was the last one's `next`
};

// One thread at a time may run it.
class Executable {
 public:
  virtual ~Executable() = default;

  // As prepared for the device.
  virtual const Program& program() const = 0;
  virtual bool runs_ahead() const { return false; }
  // A DomainError leaves with its `node` and `origin` set.
  virtual void run(const Bindings& bindings) = 0;
  virtual std::string describe() const = 0;
};

struct DeviceOptions {
  int threads = 0;  // 0: one a core
  bool optimize = true;
  std::shared_ptr<Profiler> profiler = {};
};

class Device {
 public:
  virtual ~Device() = default;

  // Only the device may read or write the elements of a tensor in its memory.
  virtual Tensor allocate(const Type& type) = 0;
  virtual Tensor upload(const Tensor& tensor) = 0;
  virtual Tensor download(const Tensor& tensor) = 0;

  virtual std::unique_ptr<Executable> compile(Program program) = 0;
};

// A device that is unknown or absent is an Error, never another device.
std::shared_ptr<Device> open_device(const std::string& name, const DeviceOptions& options);

}  // namespace gibbsflow
