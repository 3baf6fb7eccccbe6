// What the command writes for people to read.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "gibbsflow/gibbsflow.h"

namespace gibbsflow::cli {

// A line on standard output. A failure is let pass here: a closed pipe must not end a long run.
void say(const std::string& line);
// A line on standard error, after "gibbsflow: ".
void tell(const std::string& line);

// "1,234", "12.3" or "0.0123"
std::string format_rate(double rate);

// Breaks at spaces, and starts each line with `indent`.
std::string wrapped(const std::string& text, const std::string& indent = "", size_t width = 100);

// A stage's progress on standard error, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void update(const Progress& progress);
  // Makes way for other output. The next update brings the bar back.
  void clear();

 private:
  bool enabled_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace gibbsflow::cli
