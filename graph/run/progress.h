// What a running stage tells its caller, and what it leaves.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"
#include "gibbsflow/graph/data/picture.h"

namespace gibbsflow {

struct Progress {
  std::string_view stage;
  int64_t step = 0;   // steps done
  int64_t steps = 0;  // in all
  int64_t epoch = 0;  // of the last step done
  double seconds = 0;
};

// Each value is the mean, weighted by cases, since the last report.
struct Report : Progress {
  std::vector<std::pair<std::string, double>> values;
};

// The callbacks run between steps on the calling thread, and may read the runner's variables or take a checkpoint.
struct StageOptions {
  std::function<void(const Progress&)> on_step = {};
  std::function<void(const Report&)> on_report = {};  // before the same step's on_step
  const std::atomic<bool>* cancel = nullptr;          // any thread, or a signal handler, may set it
};

struct Picture {
  Tensor tiles;
  Contrast contrast;
};

// Computed after the last step.
struct StageResults {
  Tensors saved;
  std::map<std::string, Picture> pictures;
};

}  // namespace gibbsflow
