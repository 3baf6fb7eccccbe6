// A CUDA driver with no GPU behind it. Like a real one it works through its queue on a thread of its own, and its
// device pointers mean nothing to the host. GIBBSFLOW_EMULATOR_MEGABYTES sets the size of its memory.
#include "gibbsflow/graph/cuda/driver.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "host_library.h"

namespace gibbsflow::testing {
namespace {

using namespace cuda;

constexpr uintptr_t device_tag = uintptr_t{1} << 55;  // no process can read such an address
constexpr size_t guard_bytes = 1024;
constexpr std::byte unwritten{0xff};  // all ones are NaN

template <class T>
T* with_tag(T* pointer, bool tagged) {
  const auto address = std::bit_cast<uintptr_t>(pointer);
  return std::bit_cast<T*>(tagged ? address | device_tag : address & ~device_tag);
}

template <class T>
T* reach(T* pointer) {
  return with_tag(pointer, false);
}

template <class Operand, class Result>
void multiply(const Gemm& gemm) {
  const auto at = [](const void* matrix, int64_t index) {
    const Operand stored = static_cast<const Operand*>(reach(matrix))[index];
    if constexpr (std::is_integral_v<Operand>) {
      return std::bit_cast<float>(uint32_t{stored} << 16);
    } else {
      return stored;
    }
  };
  for (int64_t i = 0; i < gemm.rows; ++i) {
    for (int64_t j = 0; j < gemm.columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < gemm.depth; ++k) {
        sum += double{at(gemm.a, gemm.transpose_a ? k * gemm.rows + i : i * gemm.depth + k)} *
               at(gemm.b, gemm.transpose_b ? j * gemm.depth + k : k * gemm.columns + j);
      }
      static_cast<Result*>(reach(gemm.c))[i * gemm.columns + j] = static_cast<Result>(sum);
    }
  }
}

void execute(const Gemm& gemm) {
  if (gemm.operands == Gemm::float32) multiply<float, float>(gemm);
  if (gemm.operands == Gemm::float64) multiply<double, double>(gemm);
  if (gemm.operands == Gemm::bfloat16) multiply<uint16_t, float>(gemm);
}

void execute(const Copy& copy) { std::memcpy(reach(copy.to), reach(copy.from), copy.bytes); }

void execute(Launch launch) {
  for (void*& buffer : launch.buffers) buffer = reach(buffer);
  launch.header.claimed = reach(launch.header.claimed);
  static_cast<HostLibrary*>(launch.library)->run(launch);
}

struct CommandList final : Recording {
  std::vector<Command> commands;
};

class EmulatedDriver final : public Driver {
 public:
  EmulatedDriver() {
    if (const char* megabytes = std::getenv("GIBBSFLOW_EMULATOR_MEGABYTES")) free_ = std::stoul(megabytes) << 20;
  }

  ~EmulatedDriver() override {
    push([this] { open_ = false; });
    worker_.join();
  }

  Properties properties() override { return {"emulator", 132, size_t{227} << 10, true}; }
  size_t free_bytes() override { return free_; }

  void* allocate(size_t bytes, Memory memory) override {
    const bool on_device = memory == Memory::device;
    if (on_device && bytes > free_) return nullptr;
    free_ -= on_device ? bytes : 0;
    std::vector<std::byte> block(bytes + guard_bytes, unwritten);
    void* pointer = with_tag(block.data(), on_device);
    const std::lock_guard lock(mutex_);
    blocks_[pointer] = std::move(block);
    return pointer;
  }

  void release(void* pointer, Memory memory) noexcept override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return queue_.empty(); });
    const std::vector<std::byte> block = std::move(blocks_.extract(pointer).mapped());
    if (std::count(block.end() - guard_bytes, block.end(), unwritten) != guard_bytes)
      std::abort();  // a kernel wrote past the end
    free_ += memory == Memory::device ? block.size() - guard_bytes : 0;
  }

  std::shared_ptr<Library> compile(const std::string& source) override { return std::make_shared<HostLibrary>(source); }

  // The last step that may run goes first, so that a missing dependency shows.
  std::unique_ptr<Recording> record(const std::vector<Step>& steps) override {
    auto recording = std::make_unique<CommandList>();
    std::vector<bool> done(steps.size());
    while (recording->commands.size() < steps.size()) {
      size_t next = steps.size() - 1;
      while (done[next] || !std::ranges::all_of(steps[next].after, [&](size_t before) { return bool(done[before]); }))
        --next;
      done[next] = true;
      recording->commands.push_back(steps[next].command);
    }
    return recording;
  }

  void enqueue(const Command& command) override {
    push([command] { std::visit([](const auto& each) { execute(each); }, command); });
  }

  void enqueue(Recording& recording) override {
    for (const Command& command : static_cast<CommandList&>(recording).commands) enqueue(command);
  }

  std::unique_ptr<Event> mark() override {
    auto event = std::make_unique<Flag>(*this);
    push([flag = event->flag] { *flag = true; });
    return event;
  }

  void notify(std::function<void()> callback) override { push(std::move(callback)); }

  void wait() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return queue_.empty(); });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct Flag final : Event {
    explicit Flag(EmulatedDriver& driver) : driver(driver) {}

    bool reached() override {
      std::this_thread::yield();
      const bool set = *flag;
      const std::lock_guard lock(driver.mutex_);
      if (driver.error_) std::rethrow_exception(driver.error_);
      return set;
    }

    EmulatedDriver& driver;
    std::shared_ptr<std::atomic<bool>> flag = std::make_shared<std::atomic<bool>>(false);
  };

  void push(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    changed_.notify_all();
  }

  void work_through_queue() {
    for (std::unique_lock lock(mutex_); open_; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !queue_.empty(); });
      const std::function<void()> work = std::move(queue_.front());
      lock.unlock();
      std::exception_ptr error;
      try {
        work();
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      if (!error_) error_ = error;
      queue_.pop_front();
    }
  }

  std::atomic<size_t> free_ = size_t{2} << 30;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::map<void*, std::vector<std::byte>> blocks_;
  std::exception_ptr error_;
  bool open_ = true;
  std::thread worker_{[this] { work_through_queue(); }};
};

}  // namespace
}  // namespace gibbsflow::testing

gibbsflow::cuda::Driver* gibbsflow_open_cuda_driver(int /*version*/, std::string* /*reason*/) {
  return new gibbsflow::testing::EmulatedDriver();
}
