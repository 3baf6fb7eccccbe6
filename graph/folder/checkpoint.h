// checkpoint.safetensors: all that a run needs to go on, in one file that is replaced whole.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "gibbsflow/graph/data/safetensors.h"

namespace gibbsflow {

// What decides a run's results, as text by key: "graph", "params", "seed", "stages", "loaded" and "data".
using RunIdentity = std::map<std::string, std::string>;

struct Checkpoint {
  static constexpr int64_t format_version = 1;

  RunIdentity identity;
  bool advanced = false;  // past the run's start
  int64_t stages_done = 0;
  bool finished = false;  // the outputs and the model are written too
  int64_t metrics_bytes = 0;
  TensorFile runner = {};  // from Runner::checkpoint()

  // A damaged file, or one of a newer format version, is an Error.
  static Checkpoint read(const std::filesystem::path& path);
  void write(const std::filesystem::path& path) const;

  // A difference under any key of `wanted` is an Error that says what differs from the run in `folder`.
  void require_same(const RunIdentity& wanted, const std::filesystem::path& folder) const;
};

}  // namespace gibbsflow
