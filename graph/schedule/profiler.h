// Time by node, and a trace of the first calls.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace gibbsflow {

// Threads may record at once.
class Profiler {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t max_traced_calls = 100'000;

  struct Entry {
    std::string node;  // as messages name it
    std::string work;
    double seconds = 0;  // summed over threads
    int64_t calls = 0;
  };

  // The number to record a node's work under.
  size_t add(const std::string& node, const std::string& work);
  void record(size_t entry, int thread, Clock::time_point start, Clock::time_point end);

  // Those that ran, longest first.
  std::vector<Entry> entries() const;
  // In the Trace Event format that chrome://tracing and Perfetto open.
  std::string chrome_trace() const;

 private:
  struct Call {
    size_t entry;
    int thread;
    Clock::time_point start, end;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<Call> calls_;
  Clock::time_point origin_ = Clock::now();
};

}  // namespace gibbsflow
