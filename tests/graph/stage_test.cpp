#include <fmt/core.h>

#include <algorithm>

#include "gibbsflow/graph/data/npy.h"
#include "tests/support/running.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

// Its data set "all" holds x = 0, 1, 2, ...
Runner runner_over(int64_t cases, const std::string& keys) {
  Runner runner = make_runner(R"("data": {"all": {}}, "inputs": {"x": ["n"]}, )" + keys);
  runner.set_data("all", {{"x", counting({cases})}});
  return runner;
}

Numbers reported(const std::vector<Report>& reports, size_t index) {
  Numbers values;
  for (const Report& report : reports) values.push_back(report.values.at(index).second);
  return values;
}

// a, b and net.w start at 1, where the gradient by each is 1.
Numbers after_one_step(const std::string& stage) {
  Runner runner = make_runner(R"json(
    "graphs": {"layer": {"variables": {"w": {"init": 1.0}}, "outputs": {"y": "w"}}},
    "variables": {"a": {"init": 1.0}, "b": {"init": 1.0}, "unreached": {"init": 1.0}}, "nodes": {"net": {"op": "layer"}},
    "stages": [{"name": "s", "minimize": "a * b * net", "optimizer": {"rate": 0.25})json" +
                              stage + "}]");
  run_stages(runner);
  return numbers_of(fetch(runner, "[a, b, net.w, unreached]"));
}

TEST_CASE("every read in a step sees the values from its start") {
  Runner runner = make_runner(R"json(
    "variables": {"a": {"init": 0}, "b": {"init": 1}, "same": {"init": 0}, "tenth": {"shape": [2], "dtype": "float64"}},
    "stages": [{"name": "s", "steps": 10, "every": 5, "report": {"a": "a"},
                "assign": {"a": "b", "b": "a + b", "same": "a + b", "tenth": 0.1}, "save": {"a": "a"}}])json");
  CHECK(reported(run_stages(runner), 0) == Numbers{7. / 5, 81. / 5});
  CHECK(same_bits(fetch(runner, "[a, b, same]"), floats({3}, {55, 89, 89})));
  CHECK_CLOSE(runner.variable("tenth"), Numbers{0.1, 0.1});
}

TEST_CASE("a stage trains what the gradient reaches, less what it assigns without updated") {
  CHECK(after_one_step("") == Numbers{0.75, 0.75, 0.75, 1});
  CHECK(after_one_step(R"(, "assign": {"a": "a + b"})") == Numbers{2, 0.75, 0.75, 1});
  CHECK(after_one_step(R"(, "assign": {"a": "null"})") == Numbers{0.75, 0.75, 0.75, 1});
  CHECK(after_one_step(R"json(, "assign": {"net.w": "2 * updated(net.w)", "unreached": "updated(a) + a"})json") ==
        Numbers{0.75, 0.75, 1.5, 1.75});
}

TEST_CASE("train lists variables or nodes, or maps them to overrides") {
  CHECK(after_one_step(R"(, "train": ["a", "net"])") == Numbers{0.75, 1, 0.75, 1});
  CHECK(after_one_step(R"(, "train": ["net.w"])") == Numbers{1, 1, 0.75, 1});
  CHECK(after_one_step(R"(, "train": {"a": {"rate": 0.5}, "b": {"weight_decay": 2}, "net": {"rate": "1 / 8"},
                                      "unreached": {"gradient": "-4 * a"}})") == Numbers{0.5, 0.25, 0.875, 2});
  CHECK(after_one_step(R"(, "train": {"a": {"gradient": 2}})") == Numbers{0.5, 1, 1, 1});
  CHECK_ERROR(after_one_step(R"(, "train": ["unreached"])"), "no gradient reaches \"unreached\"");
  CHECK_ERROR(after_one_step(R"(, "train": ["a"], "assign": {"a": 1})"), "use updated(a)");
  CHECK_ERROR(after_one_step(R"(, "train": {"a": {"rat": 1}})"), "did you mean \"rate\"?");
}

TEST_CASE("step, epoch and progress count from 0, and the last batch may be short") {
  Runner runner = runner_over(5, R"json("stages": [{"name": "s", "data": "all", "batch": 3, "epochs": 2, "every": 1,
    "shuffle": false, "report": {"at": "step", "epoch": "epoch", "progress": "progress", "n": "n", "x": "x"}}])json");
  const std::vector<Report> reports = run_stages(runner);
  CHECK(reported(reports, 0) == Numbers{0, 1, 2, 3});
  CHECK(reported(reports, 1) == Numbers{0, 0, 1, 1});
  CHECK(reported(reports, 2) == Numbers{0, 0.25, 0.5, 0.75});
  CHECK(reported(reports, 3) == Numbers{3, 2, 3, 2});
  CHECK(reported(reports, 4) == Numbers{1, 3.5, 1, 3.5});
}

TEST_CASE("a report is the mean since the last, weighted by cases") {
  Runner runner = runner_over(10, R"json("stages": [{"name": "s", "data": "all", "batch": 4, "epochs": 2,
    "report": {"x": "mean(x)", "n": "n", "large": "2 ** 40 + 1 + 0 * step", "tenth": 0.1}}])json");
  const std::vector<Report> reports = run_stages(runner);
  CHECK_CLOSE(doubles({2}, reported(reports, 0)), Numbers{4.5, 4.5}, 8 * epsilon_of(DType::float32));
  CHECK(reported(reports, 1) == Numbers{3.6, 3.6});
  CHECK(reported(reports, 2)[0] == 0x1p40 + 1);
  CHECK(reported(reports, 3)[0] == doctest::Approx(0.1).epsilon(1e-15));
  CHECK(reports[1].step == 6);
}

TEST_CASE("each epoch visits each case once, in a new order, with its inputs aligned") {
  const ScratchFolder folder;
  write_npy(folder / "x.npy", counting({23}));
  write_npy(folder / "label.npy", counting({23}).as(DType::int64));
  Runner runner = make_runner(model_of(R"json(
    "params": {"x": null, "label": null}, "data": {"all": {"x": "$x", "label": "$label"}},
    "inputs": {"x": ["n"], "label": {"shape": ["n"], "dtype": "int64"}},
    "stages": [{"name": "s", "data": "all", "batch": 1, "epochs": 2, "every": 1, "report": {"x": "x", "label": "label"}}])json")
                                  .set("x", (folder / "x.npy").string())
                                  .set("label", (folder / "label.npy").string()));
  const std::vector<Report> reports = run_stages(runner);
  const Numbers seen = reported(reports, 0), in_order = numbers_of(counting({23}));
  const Numbers first(seen.begin(), seen.begin() + 23), second(seen.begin() + 23, seen.end());
  CHECK(seen == reported(reports, 1));
  CHECK(std::ranges::is_permutation(first, in_order));
  CHECK(std::ranges::is_permutation(second, in_order));
  CHECK(first != in_order);
  CHECK(first != second);
}

TEST_CASE("save gives per-case values in file order, after the last step") {
  Runner runner = runner_over(10, R"json("variables": {"w": [4]}, "stages": [{"name": "s", "data": "all", "batch": 4,
    "assign": {"w": "w + 1"}, "save": {"y": "x + w[0]", "w": "w", "mean": "mean(x)", "none": "null"},
    "pictures": {"w": "reshape(w, [1, 2, 2])"}}])json");
  StageResults results = *runner.run_stage("s");
  CHECK(results.saved.size() == 3);
  CHECK_CLOSE(results.saved["y"], Numbers{3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  CHECK_CLOSE(results.saved["w"], Numbers{3, 3, 3, 3});
  CHECK_CLOSE(results.saved["mean"], Numbers{4.5});
  CHECK(results.pictures["w"].tiles.shape() == Shape{1, 2, 2});
}

TEST_CASE("a saved value that is not per case comes from the whole set, whatever the batch") {
  for (const std::string batch : {"4", "5", "10"}) {
    Runner runner = runner_over(10, R"json("nodes": {"u": "uniform([n])"}, "stages": [{"name": "s", "data": "all",
      "save": {"sum": "sum(x)", "max": "max(x)", "row": "x[None]", "reversed": "x[::-1]", "n": "n",
               "u": "u", "u_sum": "sum(u + 0 * x)"}, "batch": )json" +
                                        batch + "}]");
    Tensors saved = runner.run_stage("s")->saved;
    CHECK_CLOSE(saved["sum"], Numbers{45});
    CHECK_CLOSE(saved["max"], Numbers{9});
    CHECK_CLOSE(saved["n"], Numbers{10});
    CHECK_CLOSE(saved["row"], counting({1, 10}));
    CHECK_CLOSE(saved["reversed"], Numbers{9, 8, 7, 6, 5, 4, 3, 2, 1, 0});
    CHECK_CLOSE(saved["u_sum"], compute("sum(u)", {{"u", saved["u"]}}), 1e-5);
  }
}

TEST_CASE("a stage that updates nothing saves the draws that it reported") {
  for (const std::string keys : {R"("steps": 3, "every": 1)", R"("data": "all")", R"("data": "all", "batch": 10)"}) {
    const std::string draw = keys.starts_with(R"("data")") ? "sum(x * uniform([n]))" : "uniform([])";
    Runner runner = runner_over(10, fmt::format(R"("nodes": {{"u": "{}"}},
        "stages": [{{"name": "s", "report": {{"u": "u"}}, "save": {{"u": "u"}}, {}}}])",
                                                draw, keys));
    double last = 0;
    Tensors saved =
        runner.run_stage("s", {.on_report = [&](const Report& report) { last = report.values[0].second; }})->saved;
    CHECK_CLOSE(saved["u"], Numbers{last}, 1e-5);
  }
}

TEST_CASE("a stage that runs again has new draws, also after a checkpoint") {
  const std::string keys =
      R"json("variables": {"w": [4]}, "stages": [{"name": "s", "assign": {"w": "uniform([4])"}}])json";
  Runner runner = make_runner(keys), restored = make_runner(keys);
  runner.run_stage("s");
  const Tensors first = runner.variables();
  restored.restore(runner.checkpoint());
  runner.run_stage("s");
  restored.run_stage("s");
  CHECK(!same_bits(runner.variables(), first));
  CHECK(same_bits(runner.variables(), restored.variables()));
}

TEST_CASE("a stage without a batch sees its whole set, and streams it") {
  // Held whole, the product would take 4 GB.
  Runner runner = runner_over(100'000, R"json("variables": {"total": [10000], "spread": []},
    "stages": [{"name": "s", "data": "all", "assign": {"total": "sum(x[:, None] % 2 * arange(10000), axis=0) / n",
                                                       "spread": "max(x - mean(x))"}}])json");
  run_stages(runner);
  CHECK_CLOSE(runner.variable("total"), compute("arange(10000) / 2"), 0.01);
  CHECK_CLOSE(runner.variable("spread"), Numbers{49999.5}, 0.01);
}

TEST_CASE("stages run in order, if their conditions hold, and need only what they read") {
  Runner runner = make_runner(R"json(
    "params": {"file": null, "rate": null}, "data": {"all": {"x": "$file"}}, "inputs": {"x": ["n"]},
    "variables": {"w": []}, "nodes": {"unread": "x * $rate"},
    "stages": [{"name": "one", "assign": {"w": "w + 1"}},
               {"name": "skipped", "if": "$file != null", "data": "all", "assign": {"w": "sum(unread)"}},
               {"name": "empty", "steps": 0, "assign": {"w": 100}},
               {"name": "two", "steps": 2, "assign": {"w": "w * 3"}}])json");
  CHECK(runner.stages() == std::vector<std::string>{"one", "empty", "two"});
  run_stages(runner);
  CHECK_CLOSE(runner.variable("w"), Numbers{9});
  CHECK_ERROR(runner.run_stage("skipped"), "its \"if\" does not hold");
  CHECK_ERROR(runner.run_stage("on"), "did you mean \"one\"?");
}

}  // namespace
}  // namespace gibbsflow::testing
