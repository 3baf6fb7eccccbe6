// The subcommands, apart from the parsing of flags. Each returns the exit status, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gibbsflow/gibbsflow.h"

namespace gibbsflow::cli {

// As typed. Each subcommand offers those that it needs.
struct Flags {
  std::string graph, op, out;
  std::vector<std::string> sets, inputs, loads, stages, fetches;
  RunnerOptions runner;
  std::optional<double> checkpoint_seconds;
  double seconds = 5;
  bool resume = false, overwrite = false, profile = false, plan = false, markdown = false, json = false;
};

// From GRAPH and --set.
Model model_from(const Flags& flags);
// From --load, --input, --stage, --fetch, --seed, --threads and --device.
JobOptions job_from(const Flags& flags);

int run_command(const Flags& flags);
int check_command(const Flags& flags);
int ops_command(const Flags& flags);
int dot_command(const Flags& flags);
int bench_command(const Flags& flags);

}  // namespace gibbsflow::cli
