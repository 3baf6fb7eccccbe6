// metrics.jsonl: one line for each report.
#pragma once

#include <cstdint>
#include <filesystem>

#include "gibbsflow/graph/data/files.h"
#include "gibbsflow/graph/run/progress.h"

namespace gibbsflow {

// A failure to write is a std::system_error.
class MetricsLog {
 public:
  // Goes on after the first `kept_bytes`, dropping the lines that a resumed run is about to write again.
  MetricsLog(std::filesystem::path path, int64_t kept_bytes);

  // The line is in the file at once, for whoever follows it.
  void append(const Report& report);
  // Makes the lines last, and returns their length for a checkpoint to hold.
  int64_t sync();

 private:
  void require(bool succeeded) const;

  std::filesystem::path path_;
  Descriptor file_;
  int64_t bytes_ = 0;
};

}  // namespace gibbsflow
