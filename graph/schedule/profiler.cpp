#include "gibbsflow/graph/schedule/profiler.h"

#include <algorithm>

#include "gibbsflow/graph/core/json.h"

namespace gibbsflow {

size_t Profiler::add(const std::string& node, const std::string& work) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.node == node && each.work == work; });
  const size_t number = found - entries_.begin();
  if (found == entries_.end()) entries_.push_back({node, work});
  return number;
}

void Profiler::record(size_t entry, int thread, Clock::time_point start, Clock::time_point end) {
  const std::lock_guard lock(mutex_);
  entries_[entry].seconds += std::chrono::duration<double>(end - start).count();
  ++entries_[entry].calls;
  if (calls_.size() < max_traced_calls) calls_.push_back({entry, thread, start, end});
}

std::vector<Profiler::Entry> Profiler::entries() const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> ran = entries_;
  std::erase_if(ran, [](const Entry& entry) { return entry.calls == 0; });
  std::ranges::sort(ran, std::greater{}, &Entry::seconds);
  return ran;
}

std::string Profiler::chrome_trace() const {
  const std::lock_guard lock(mutex_);
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  std::string text = "{\"traceEvents\": [";
  for (const Call& call : calls_) {
    const Entry& entry = entries_[call.entry];
    text += &call == &calls_.front() ? "\n" : ",\n";
    text += Json(Json::Object{{"name", entry.node + ": " + entry.work},
                              {"ph", "X"},
                              {"pid", 0},
                              {"tid", call.thread},
                              {"ts", microseconds(call.start - origin_)},
                              {"dur", microseconds(call.end - call.start)}})
                .dump();
  }
  return text + "\n]}\n";
}

}  // namespace gibbsflow
