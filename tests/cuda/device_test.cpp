// Placement, copies, dispatch, faults and checkpoints.
#include <thread>

#include "tests/cuda/devices.h"

namespace gibbsflow::testing {
namespace {

// y = x + 1, with no CUDA rule.
std::shared_ptr<Registry> with_cpu_only_op() {
  const std::shared_ptr<Registry> ops = standard_registry();
  ops->add({.name = "next",
            .family = "Tests",
            .inputs = {{"x"}},
            .outputs = {"x"},
            .shape = [](const Node& node) { return std::vector{node.inputs[0].type()}; },
            .cpu =
                [](const Node& node, int64_t) {
                  return Kernel{[size = node.outputs[0].size()](const KernelCall& call) {
                    for (int64_t i = 0; i < size; ++i) call.output<float>()[i] = call.input<float>(0)[i] + 1;
                  }};
                }});
  return ops;
}

const std::string training = R"json(
  "data": {"set": {"x": "unused"}}, "inputs": {"x": ["n", 3]},
  "variables": {"w": {"shape": [3], "init": {"normal": 1}}, "steps": {"shape": []}},
  "stages": [{"name": "fit", "data": "set", "batch": 4, "epochs": 3, "minimize": "mean((x @ w - bernoulli(x[:, 0])) ** 2)",
              "optimizer": {"op": "adam", "rate": 0.1}, "assign": {"steps": "steps + 1"}, "report": {"size": "w * w"}}])json";

Runner trainer(const std::string& device, const Tensor& cases) {
  Runner runner = on_device(model_of(training), device);
  runner.set_data("set", {{"x", cases}});
  return runner;
}

Tensor good_cases() {
  std::mt19937_64 random(2);
  return random_tensor(random, {18, 3}, 0, 1).as(DType::float32);
}

TEST_CASE("an op with only a CPU kernel runs between copies that the plan shows") {
  const Model model = Model::parse(R"json({"gibbsflow": 1, "variables": {"w": {"init": "[1.0, 2.0]"}},
      "graphs": {"body": {"inputs": {"x": {}}, "outputs": {"x": "2 * next(x)"}}},
      "nodes": {"once": "3 * next(2 * w)", "looped": {"op": "body", "in": ["w"], "repeat": 3}}})json",
                                   "test.json", with_cpu_only_op());
  Runner runner = on_device(model, "cuda");
  const std::string plan = runner.describe_plan({}, {"once"});
  INFO(plan);
  CHECK(plan.find("copy to the host") < plan.find("on the host"));
  CHECK(plan.find("on the host") < plan.find("copy to the device"));
  CHECK(mentions(plan, "copy to the device"));
  CHECK_CLOSE(fetch(runner, "once"), Numbers{9, 15});
  CHECK_CLOSE(fetch(runner, "looped"), Numbers{22, 30});
  runner.set_variable("w", floats({2}, {0, -1}));
  CHECK_CLOSE(fetch(runner, "once"), Numbers{3, -3});
}

// The device's loop outlasts the test unless it is cancelled, and only the CPU op can cancel it.
TEST_CASE("a CPU op runs while the device is busy, and a persistent kernel can be cancelled") {
  std::atomic<bool> cancel = false;
  const auto cancel_soon = [&](const KernelCall& call) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    cancel = true;
    *call.output<float>() = 0;
  };
  const std::shared_ptr<Registry> ops = standard_registry();
  ops->add({.name = "cancel_soon",
            .family = "Tests",
            .shape = [](const Node&) { return std::vector<Type>(1); },
            .cpu = [&](const Node&, int64_t) { return Kernel{cancel_soon}; },
            .reads_data = true});
  const Model model = Model::parse(R"json({"gibbsflow": 1, "variables": {"w": {"shape": [2]}},
      "graphs": {"body": {"inputs": {"x": {}}, "outputs": {"x": "sin(x + 1)"}}},
      "nodes": {"beside": "cancel_soon()", "long": {"op": "body", "in": ["w"], "repeat": 1e12}}})json",
                                   "test.json", ops);
  Runner runner = on_device(model, "cuda");
  CHECK_THROWS_AS(runner.evaluate({}, {"beside", "long"}, &cancel), Cancelled);
  CHECK_CLOSE(fetch(runner, "w + 1"), Numbers{1, 1});
}

TEST_CASE("training matches the CPU's, and a checkpoint from one device resumes on the other") {
  Runner reference = trainer("cpu", good_cases());
  const std::vector<Report> wanted = run_stages(reference);
  for (const auto& [first, second] : {std::pair{"cuda", "cpu"}, {"cpu", "cuda"}, {"cuda", "cuda"}}) {
    std::atomic<bool> cancel = false;
    Runner before = trainer(first, good_cases()), after = trainer(second, good_cases());
    CHECK(
        !before.run_stage("fit", {.on_step = [&](const Progress& now) { cancel = now.step == 7; }, .cancel = &cancel}));
    CHECK_CLOSE(before.variable("steps"), Numbers{7});
    after.restore(before.checkpoint());
    const std::vector<Report> reports = run_stages(after);
    CHECK_CLOSE(after.variable("w"), reference.variable("w"), 1e-5);
    REQUIRE(reports.size() == 2);
    CHECK(reports[0].values[0].second == doctest::Approx(wanted[1].values[0].second));
  }
}

TEST_CASE("a step that ran ahead is dropped when a variable is set between steps") {
  Runner runner = trainer("cuda", good_cases());
  runner.run_stage("fit", {.on_step = [&](const Progress& now) {
                     if (now.step == 2) runner.set_variable("steps", floats({}, {100}));
                   }});
  CHECK_CLOSE(runner.variable("steps"), Numbers{113});
}

TEST_CASE("faults read as on the CPU, and leave the variables of the last whole step") {
  for (const float bad : {255.0F, NAN}) {
    const Tensor cases = good_cases();
    cases.values<float>()[3 * 11] = bad;
    Runner cpu = trainer("cpu", cases), device = trainer("cuda", cases);
    const std::string message = error_message([&] { device.run_stage("fit"); });
    CHECK(mentions(message, "case 11"));
    CHECK(message == error_message([&] { cpu.run_stage("fit"); }));
    CHECK_CLOSE(device.variable("steps"), cpu.variable("steps"));
    CHECK_CLOSE(device.variable("w"), cpu.variable("w"), 1e-5);
  }
}

TEST_CASE("a missing module is an error, never the CPU") {
  const Setting module("GIBBSFLOW_CUDA_MODULE", "/no/such/module.so");
  CHECK_ERROR(on_device(model_of(""), "cuda"), "the device \"cuda\" is absent");
}

TEST_CASE("a small device says what it lacks, and takes a large batch in tiles" * doctest::skip(!emulated())) {
  const Setting size("GIBBSFLOW_EMULATOR_MEGABYTES", "2");
  Runner runner = on_device(model_of(R"json("variables": {"large": {"shape": [1000, 1000]}},
      "inputs": {"x": ["n", 1, 12, 12]},
      "nodes": {"y": "sum(filter_bank(x, ones([64, 1, 3, 3]), activation='none'), axis=[1, 2, 3])"})json"),
                            "cuda");
  CHECK_THROWS_WITH(fetch(runner, "large"), doctest::Contains("needs 4.0 MB, and 2.1 MB are free"));

  // Between its two ops, the batch is 2.6 MB.
  Tensor x({DType::float32, {101, 1, 12, 12}});
  Numbers wanted;
  for (int i = 0; i < 101; ++i) {
    std::fill_n(x.values<float>().begin() + i * 144, 144, i);
    wanted.push_back(i * 64 * 900);
  }
  CHECK_CLOSE(fetch(runner, "y", {{"x", x}}), wanted);
}

}  // namespace
}  // namespace gibbsflow::testing
