// Training from start to end: repeatability, checkpoints, loading, checking, and the plan.
#include <atomic>
#include <cmath>

#include "gibbsflow/graph/data/npy.h"
#include "tests/support/running.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

Model rbm_example() {
  return Model::parse(R"json({
  "gibbsflow": 1,
  "doc": "A binary RBM trained by persistent contrastive divergence.",
  "params": {"train": null, "hidden": 500, "k": 1, "epochs": 10},
  "data": {"train": {"x": "$train"}},
  "inputs": {"x": ["n", "visible"]},
  "variables": {
    "w": {"shape": ["visible", "$hidden"], "init": {"normal": 0.01}},
    "b": {"shape": ["visible"]},
    "c": {"shape": ["$hidden"]},
    "chains": {"shape": [100, "visible"]}
  },
  "nodes": {
    "base_rate": "(sum(x, axis=0) + 1) / (n + 2)",
    "v": "bernoulli(x)",
    "fantasy": {"op": "gibbs_step", "in": {"v": "chains", "w": "w", "b": "b", "c": "c"}, "repeat": "$k"},
    "loss": "mean(rbm_energy(v, w, b, c)) - mean(rbm_energy(fantasy.v, w, b, c))"
  },
  "outputs": {"features": "sigmoid(x @ w + c)"},
  "stages": [
    {"name": "start", "data": "train", "assign": {"b": "log(base_rate / (1 - base_rate))"}},
    {"name": "train", "data": "train", "batch": 100, "epochs": "$epochs",
     "minimize": "loss", "optimizer": {"op": "sgd", "rate": "0.05 * (1 - progress)"},
     "assign": {"chains": "fantasy.v"}, "report": {"gap": "loss"}}
  ]
})json",
                      "rbm.json", registry());
}

// Noisy copies of two patterns, so that there is something to learn.
Tensor patterns(int64_t cases, int64_t width) {
  const std::string shape = to_string(Shape{cases, width});
  return compute("abs((arange(" + std::to_string(cases) + ")[:, None] + arange(" + std::to_string(width) +
                 ")) % 2 - bernoulli(full(" + shape + ", 0.02)))");
}

Runner trainer(const RunnerOptions& options = {}) {
  Runner runner = make_runner(
      Model::load("rbm", registry()).set("hidden", 150).set("k", 2).set("epochs", 2).set("batch", 200), options);
  runner.set_data("train", {{"x", patterns(730, 121)}});
  return runner;
}

Tensors train(Runner& runner, Numbers* reports = nullptr) {
  runner.run_stage("start");
  runner.run_stage("train", {.on_report = [&](const Report& report) {
                     if (reports) reports->push_back(report.values[0].second);
                   }});
  return runner.variables();
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST_CASE("a short RBM graph learns its data") {
  const ScratchFolder folder;
  const Tensor data = patterns(250, 12);
  write_npy(folder / "x.npy", data);
  Runner runner =
      make_runner(rbm_example().set("train", (folder / "x.npy").string()).set("hidden", 40).set("epochs", 600));
  CHECK(run_stages(runner).size() == 600);
  const std::string log_z = "logsumexp(-rbm_energy(arange(4096)[:, None] // 2 ** arange(12) % 2, w, b, c))";
  // Independent units would give -12 ln 2 = -8.3, and the true distribution -1.9.
  CHECK(fetch(runner, "mean(-rbm_energy(x, w, b, c)) - " + log_z, {{"x", data}}).at(0) > -3);
  CHECK(runner.evaluate({{"x", data}})["features"].shape() == Shape{250, 40});
}

TEST_CASE("pixels up to 255 are blamed on the data, though they first show as a weight that is not finite") {
  Runner runner = make_runner(rbm_example().set("hidden", 2));
  runner.set_data("train", {{"x", floats({2, 2}, {0, 0, 0, 255})}});
  const std::string message = error_message([&] { run_stages(runner); });
  for (const char* part : {"case 1", "got 255", "divide them by 255"}) CHECK_MESSAGE(count(message, part) > 0, message);
  CHECK(count(message, "lower the rate") == 0);
}

TEST_CASE("only a node whose op is a graph takes loaded variables") {
  Runner runner = make_runner(R"("graphs": {"g": {"variables": {"w": [1]}, "outputs": {"y": "w"}}},
                                 "nodes": {"own": {"op": "g"}, "plain": {"op": "tanh", "in": [1]}})");
  CHECK(runner.load({{"own.w", counting({1})}, {"plain.x", counting({1})}}) == std::vector<std::string>{"plain.x"});
}

TEST_CASE("check keeps dimensions apart, and holds a graph to any number of cases") {
  const auto check_with = [](const std::string& inputs, const std::string& formula) {
    return check(model_of(R"("variables": {"w": ["d", 5], "fixed": [100, 5]}, "inputs": {)" + inputs +
                          R"(}, "outputs": {"y": ")" + formula + "\"}"))
        .assumed;
  };
  const std::string x = R"("x": ["n", "d"])";
  CHECK_ERROR(check_with(x, "x.T @ w"), "cannot multiply");
  CHECK_ERROR(check_with(x, "x.T @ fixed"), "cannot multiply");
  CHECK_ERROR(check_with(R"("x": ["n", 4])", "x @ x"), "cannot multiply");
  CHECK(check_with(x, "reshape(x, [n, 1, 28, 28])")["d"] == 784);
  CHECK(check_with(x, "reshape(x, [-1, 28, 28])")["d"] == 784);
  CHECK_NOTHROW(check_with(R"("x": ["n", "rows", "columns"])", "reshape(x, [n, 784])"));
  CHECK_NOTHROW(check_with(x + R"(, "z": ["m", "e"])", "x + z"));
  const auto check_stage = [](const std::string& formula) {
    check(model_of(R"("params": {"file": null}, "data": {"all": {"x": "$file"}}, "inputs": {"x": ["n", "d"]},
      "variables": {"w": ["d", 5], "fixed": [100, 5], "chains": [100, "d"]},
      "stages": [{"name": "s", "data": "all", "batch": 100, "report": {"y": ")" +
                   formula + "\"}}]"));
  };
  CHECK_ERROR(check_stage("x.T @ w"), "cannot multiply");
  CHECK_NOTHROW(check_stage("x @ fixed"));
  CHECK_NOTHROW(check_stage("x + chains"));
}

TEST_CASE("training gives the same bits on 1, 2 and 7 threads, and others for another seed") {
  Runner alone = trainer({.threads = 1}), seeded = trainer({.seed = 1});
  const Tensors wanted = train(alone);
  for (const int threads : {2, 7}) {
    Runner runner = trainer({.threads = threads});
    CHECK(same_bits(train(runner), wanted));
  }
  CHECK(!same_bits(train(seeded), wanted));
}

TEST_CASE("a cancelled stage goes on exactly, in the same runner or from a checkpoint") {
  Numbers wanted_reports;
  Runner whole = trainer();
  const Tensors wanted = train(whole, &wanted_reports);
  for (const int64_t stop : {1, 4, 6}) {
    Numbers reports;
    std::atomic<bool> cancel = false;
    const StageOptions options{.on_step = [&](const Progress& progress) { cancel = progress.step == stop; },
                               .on_report = [&](const Report& report) { reports.push_back(report.values[0].second); },
                               .cancel = &cancel};
    Runner first = trainer(), second = trainer({.threads = 1});
    first.run_stage("start");
    CHECK(!first.run_stage("train", options));
    cancel = false;
    second.restore(first.checkpoint());
    CHECK(second.run_stage("train", options));
    CHECK(same_bits(second.variables(), wanted));
    CHECK(reports == wanted_reports);
    CHECK(first.run_stage("train"));
    CHECK(same_bits(first.variables(), wanted));
  }
}

TEST_CASE("loaded variables bind dimensions, and what is read must have been loaded") {
  const Tensor w = floats({3, 2}, {1, 0, 0, 1, 0, 0}), c = floats({2}, {0, -1});
  const Inputs inputs{{"x", floats({1, 3}, {0, 1, 1})}};
  const auto loaded = [](const Tensors& tensors) {
    Runner runner = make_runner(rbm_example().set("hidden", 2));
    runner.load(tensors);
    return runner;
  };
  Runner runner = make_runner(rbm_example().set("hidden", 2));
  CHECK(runner.load({{"w", w.as(DType::float64)}, {"c", c}, {"other", c}}) == std::vector<std::string>{"other"});
  CHECK_CLOSE(fetch(runner, "visible"), Numbers{3});
  CHECK(same_bits(runner.evaluate(inputs)["features"], floats({1, 2}, {0.5, 0.5})));
  CHECK_ERROR(runner.evaluate({{"x", counting({1, 4})}}),
              "\"w\" has the shape [3, 2], but here the graph needs [4, 2]");
  CHECK_ERROR(loaded({{"w", w}}).evaluate(inputs), "\"c\" is read, but was not loaded");
  CHECK_ERROR(loaded({{"c", c}, {"W", w}}).evaluate(inputs), "did you mean \"W\"?");
  CHECK_ERROR(loaded({{"w", w}, {"c", floats({1}, {0})}}).evaluate(inputs), "\"c\" has the shape [1]");

  Runner training = loaded({{"w", w}});
  training.set_data("train", inputs);
  CHECK(training.run_stage("train"));

  Runner untouched = make_runner(R"("variables": {"a": [], "fixed": {"init": 2.0}},
                                    "stages": [{"name": "s", "assign": {"a": "fixed"}}])");
  untouched.load({{"a", floats({}, {1})}});
  CHECK_CLOSE(fetch(untouched, "a + fixed"), Numbers{3});
}

TEST_CASE("a kept plan reads each call's inputs and the present variables, however small") {
  Runner runner = make_runner(R"("inputs": {"x": []}, "variables": {"w": []}, "outputs": {"y": "10 * w + x"})");
  for (const double value : {1, 2, 3}) {
    runner.set_variable("w", floats({}, {value}));
    CHECK_CLOSE(fetch(runner, "y", {{"x", floats({}, {value})}}), Numbers{11 * value});
  }
}

TEST_CASE("a runner rejects data and variables that do not fit") {
  Runner runner = make_runner(rbm_example().set("hidden", 2));
  CHECK_ERROR(runner.run_stage("start"), "--set train=FILE");
  CHECK_ERROR(runner.set_data("trian", {{"x", counting({2, 3})}}), "did you mean \"train\"?");
  CHECK_ERROR(runner.set_data("train", {{"x", counting({0, 3})}}), "at least one");
  runner.set_data("train", {{"x", patterns(2, 3)}});
  runner.run_stage("start");
  CHECK_ERROR(runner.set_data("train", {{"x", patterns(2, 3)}}), "already in use");
  CHECK_ERROR(runner.set_variable("b", counting({4})), "has the shape [3], not [4]");
  CHECK_ERROR(runner.set_variable("chain", counting({4})), "did you mean \"chains\"?");
  CHECK_ERROR(runner.evaluate({{"y", counting({2, 3})}}), "no input \"y\"");
  std::map<std::string, std::string> skipped;
  CHECK(runner.computable_outputs({}, &skipped).empty());
  CHECK(skipped.contains("features"));
}

TEST_CASE("check finds shapes and faults without data") {
  for (const auto& graph : registry()->graphs)
    CHECK(error_message([&] { check(Model::load(graph.first, registry())); }) == "(no error)");
  CheckReport report = check(rbm_example());
  CHECK(report.variables["w"].shape == Shape{report.assumed["visible"], 500});
  CHECK(report.outputs["features"].shape.at(1) == 500);
  CHECK(report.unchecked.empty());
  CHECK(check(model_of(R"("inputs": {"x": ["n", "d"]}, "variables": {"w": [7, 2]}, "outputs": {"y": "x @ w"})"))
            .assumed["d"] == 7);
  CHECK(check(model_of(R"json("params": {"k": null}, "outputs": {"y": "zeros([$k])"})json")).unchecked.size() == 1);
  CHECK_ERROR(check(model_of(R"("variables": {"w": [7, 2]}, "nodes": {"unread": "w @ w"})")),
              "cannot multiply [7, 2] by [7, 2]");
  CHECK_ERROR(check(model_of(R"("variables": {"w": [7]}, "stages": [{"name": "s", "minimize": "w"}])")),
              "must be one number");
}

TEST_CASE("a Gibbs chain runs tile by tile, with its weights packed once") {
  if (!on_cpu()) return;
  const std::string plan = make_runner(R"json(
    "variables": {"v": [100, 784], "w": [784, 500], "b": [784], "c": [500]},
    "nodes": {"chain": {"op": "gibbs_step", "in": ["v", "w", "b", "c"], "repeat": 25}},
    "stages": [{"name": "s", "assign": {"v": "chain.v"}}])json")
                               .describe_plan("s");
  INFO(plan);
  const size_t step = plan.find("each step:");
  CHECK(count(plan.substr(0, step), "pack ->") == 2);
  CHECK(count(plan.substr(step), "pack ->") == 0);
  CHECK(count(plan.substr(step), "region") == 1);
}

TEST_CASE("a leapfrog step in a trajectory takes one gradient, not two") {
  if (!on_cpu()) return;
  const std::string plan = make_runner(R"json(
    "variables": {"q": [100, 30], "p": [100, 30], "w": [30, 50]},
    "graphs": {"energy": {"inputs": {"x": {}}, "outputs": {"e": "sum(softplus(x @ w), axis=1)"}}},
    "nodes": {"end": {"op": "leapfrog_step", "in": ["q", "p", 0.1], "energy": "energy", "repeat": 20}})json")
                               .describe_plan({}, {"end.position", "end.momentum"});
  INFO(plan);
  CHECK(count(plan.substr(plan.find("repeat 20")), "product") == 2);
}

}  // namespace
}  // namespace gibbsflow::testing
