// Runners for graphs written in a test, on the device that GIBBSFLOW_TEST_DEVICE names ("cpu" if it is unset).
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "gibbsflow/gibbsflow.h"
#include "tests/support/error_message.h"
#include "tests/support/tensors.h"

namespace gibbsflow::testing {

bool on_cpu();

// How many random trials to make: GIBBSFLOW_TEST_EFFORT multiplies the usual number, for a longer search.
int trials(int usual);

// For the suites that compile thousands of plans. With GIBBSFLOW_TEST_SHARE=I/N, only every Nth call is true, from the
// Ith on, so that N processes can divide the work, or a slow device can take a sample.
bool in_share();

// Calls `action` under each instruction set, best first; on another device than the CPU, once.
void for_each_instruction_set(const std::function<void(const std::string& name)>& action);

const std::shared_ptr<const Registry>& registry();

// The file "test.json" with these keys, which start on its first line, and the format's version.
Model model_of(const std::string& keys);

Runner make_runner(Model model, RunnerOptions options = {});
Runner make_runner(const std::string& keys, RunnerOptions options = {});

// One output or formula.
Tensor fetch(Runner& runner, const std::string& formula, const Inputs& inputs = {});
// ...of a graph with these keys.
Tensor fetch(const std::string& keys, const std::string& formula, const Inputs& inputs = {});
// ...of a graph that has only these inputs, of any shape and type.
Tensor compute(const std::string& formula, const Inputs& inputs = {});

// Runs every stage, and returns the reports.
std::vector<Report> run_stages(Runner& runner);

}  // namespace gibbsflow::testing
