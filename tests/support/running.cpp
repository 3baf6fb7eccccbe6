#include "tests/support/running.h"

#include <cstdlib>
#include <utility>

#include "gibbsflow/kernels/cpu/targets.h"

namespace gibbsflow::testing {
namespace {

std::string device() {
  const char* name = std::getenv("GIBBSFLOW_TEST_DEVICE");
  return name ? name : "cpu";
}

}  // namespace

bool on_cpu() { return device() == "cpu"; }

int trials(int usual) {
  const char* effort = std::getenv("GIBBSFLOW_TEST_EFFORT");
  return effort ? usual * std::stoi(effort) : usual;
}

bool in_share() {
  static uint64_t calls = 0;
  const char* share = std::getenv("GIBBSFLOW_TEST_SHARE");
  if (share == nullptr) return true;
  size_t slash = 0;
  const uint64_t own = std::stoull(share, &slash);
  return calls++ % std::stoull(share + slash + 1) == own;
}

void for_each_instruction_set(const std::function<void(const std::string&)>& action) {
  if (!on_cpu()) return action(device());
  for (const std::string& name : kernels::cpu::instruction_sets()) {
    const kernels::cpu::InstructionSetLimit limit(name);
    action(name);
  }
}

const std::shared_ptr<const Registry>& registry() {
  static const std::shared_ptr<const Registry> standard = standard_registry();
  return standard;
}

Model model_of(const std::string& keys) {
  return Model::parse("{" + keys + (keys.empty() ? "" : ",") + "\"gibbsflow\": 1}", "test.json", registry());
}

Runner make_runner(Model model, RunnerOptions options) {
  options.device = device();
  return Runner(std::move(model), options);
}

Runner make_runner(const std::string& keys, RunnerOptions options) {
  return make_runner(model_of(keys), std::move(options));
}

Tensor fetch(Runner& runner, const std::string& formula, const Inputs& inputs) {
  return runner.evaluate(inputs, {formula})[formula];
}

Tensor fetch(const std::string& keys, const std::string& formula, const Inputs& inputs) {
  Runner runner = make_runner(keys);
  return fetch(runner, formula, inputs);
}

Tensor compute(const std::string& formula, const Inputs& inputs) {
  Json ports = Json::Object{};
  for (const auto& input : inputs) ports.set(input.first, Json::Object{});
  return fetch("\"inputs\": " + ports.dump(), formula, inputs);
}

std::vector<Report> run_stages(Runner& runner) {
  std::vector<Report> reports;
  runner.prepare(runner.stages());
  for (const std::string& stage : runner.stages()) {
    runner.run_stage(stage, {.on_report = [&](const Report& report) { reports.push_back(report); }});
  }
  return reports;
}

}  // namespace gibbsflow::testing
