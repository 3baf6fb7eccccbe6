// A program as the GPU runs it: source code, buffers, and operations on them.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "gibbsflow/graph/compile/program.h"
#include "gibbsflow/graph/cuda/driver.h"

namespace gibbsflow::cuda {

struct DeviceBuffer {
  enum Kind {
    variable,  // the parameter `index`
    update,    // the result `index`
    device,    // `bytes` of the device's memory, which start as `tensor` if that is set
    staging,   // `bytes` of the host's, which the device can reach; each run in flight has its own
    data,      // all the cases that `node` reads from
  };

  Kind kind;
  size_t bytes = 0;
  size_t index = 0;
  Tensor tensor = {};
  const Node* node = nullptr;
};

struct Address {
  int buffer = 0;
  size_t offset = 0;
};

struct Access {
  Address start;
  size_t bytes;
  bool writes;
};

using Accesses = std::vector<Access>;

bool conflict(const Accesses& a, const Accesses& b);

struct Operation;

struct Sequence {
  std::vector<Operation> operations;
  bool uses_host = false;
};

struct KernelLaunch {
  int kernel;
  int64_t blocks;
  int threads;
  int cluster;
  size_t shared_bytes;
  std::vector<int> buffers;
  int64_t first_row;
  int64_t rows;
};

struct GemmCall {
  Gemm gemm;
  Address a, b, c;
};

struct Transfer {
  Address to, from;
  size_t bytes;
  bool to_host;
};

// A node that has only a CPU kernel, on staging buffers.
struct HostCall {
  const Node* node;
  std::vector<Address> inputs;  // of those that are given
  std::vector<Address> outputs;
};

struct Repeat {
  int64_t count;
  Sequence body;
};

struct Operation {
  std::variant<KernelLaunch, GemmCall, Transfer, HostCall, Repeat> work;
  std::string label;
  Accesses accesses;
  std::vector<size_t> after = {};  // earlier operations of its sequence
};

// A place in the code that can report a fault.
struct FaultSite {
  const Node* node;
  std::shared_ptr<const Origin> origin;
  std::function<std::string(double value, int64_t place)> explain;
};

// A counter on its way in, or a result on its way out.
struct HostValue {
  size_t index;  // of the parameter or result
  Address address;
  size_t bytes;
};

struct DevicePlan {
  std::vector<DeviceBuffer> buffers;
  std::string source;  // empty if there are no kernels
  Sequence setup, step;
  std::vector<FaultSite> sites;
  std::vector<HostValue> counters;  // in staging
  std::vector<HostValue> results;   // in staging if they are small, else on the device
};

// `program` is prepared. Large batches are cut into tiles, so as to need no more than `scratch_limit` bytes between
// ops.
DevicePlan plan_for_device(const Program& program, const Properties& device, size_t scratch_limit,
                           const std::function<bool(const Node&)>& runs_on_device);

// A line for each operation.
std::string describe(const DevicePlan& plan);

}  // namespace gibbsflow::cuda
