// All that the CUDA back end asks of a GPU. The module that implements it is opened only when the device is asked for,
// and needs nothing else of gibbsflow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "gibbsflow/kernels/cuda/status.h"

namespace gibbsflow::cuda {

constexpr int driver_version = 1;
constexpr size_t gemm_workspace_bytes = size_t{32} << 20;

// Compiled source. Its kernels are named kernel0, kernel1...
class Library {
 public:
  virtual ~Library() = default;
};

struct Launch {
  Library* library;
  int kernel;
  int64_t blocks;
  int threads;
  int cluster;  // blocks; the kernel's source says so too
  size_t shared_bytes;
  kernels::cuda::LaunchHeader header;
  std::vector<void*> buffers;

  std::vector<std::byte> argument() const {
    std::vector<std::byte> bytes(sizeof(header) + buffers.size() * sizeof(void*));
    std::memcpy(bytes.data(), &header, sizeof(header));
    std::memcpy(bytes.data() + sizeof(header), static_cast<const void*>(buffers.data()),
                buffers.size() * sizeof(void*));
    return bytes;
  }
};

// Row-major: c[rows, columns] = a b. Products share one workspace, so two may not run at once.
struct Gemm {
  enum Operands { float32, float64, bfloat16 } operands;  // bfloat16 gives float32
  int64_t rows, columns, depth;
  bool transpose_a, transpose_b;
  const void* a;
  const void* b;
  void* c;
};

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

using Command = std::variant<Launch, Gemm, Copy>;

struct Step {
  Command command;
  std::vector<size_t> after;  // earlier steps
};

// Steps that are replayed together.
class Recording {
 public:
  virtual ~Recording() = default;
};

// A point in the queue.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool reached() = 0;
};

struct Properties {
  std::string name;
  int multiprocessors;
  size_t shared_bytes;  // the most that a block may have
  bool has_clusters;
};

// Work runs in the order in which it is queued, and queueing does not wait for it. Threads may call at once. A failure
// is a std::runtime_error.
class Driver {
 public:
  enum class Memory { device, host };  // kernels can reach both

  virtual ~Driver() = default;

  virtual Properties properties() = 0;
  virtual size_t free_bytes() = 0;
  // nullptr if there is no room. Releasing waits for the queue.
  virtual void* allocate(size_t bytes, Memory memory) = 0;
  virtual void release(void* pointer, Memory memory) noexcept = 0;

  virtual std::shared_ptr<Library> compile(const std::string& source) = 0;
  virtual std::unique_ptr<Recording> record(const std::vector<Step>& steps) = 0;

  virtual void enqueue(const Command& command) = 0;
  virtual void enqueue(Recording& recording) = 0;
  virtual std::unique_ptr<Event> mark() = 0;
  // Calls back from another thread once what is queued has run, or has failed.
  virtual void notify(std::function<void()> callback) = 0;
  virtual void wait() = 0;
};

}  // namespace gibbsflow::cuda

// The module's entry point. Returns nullptr, with the reason, if there is no GPU to use or the versions differ.
extern "C" gibbsflow::cuda::Driver* gibbsflow_open_cuda_driver(int version, std::string* reason);
