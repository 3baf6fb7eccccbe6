// Graphs as ops.
#include "tests/support/running.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

const std::string layer = R"json("layer": {
  "params": {"units": 2, "start": 1},
  "inputs": {"x": ["n", "width"]},
  "variables": {"w": {"shape": ["width", "$units"], "init": "$start"}},
  "outputs": {"y": "x @ w", "width": "width"}})json";

TEST_CASE("a graph's inputs, params and outputs are its ports and attributes, in written order") {
  Runner runner = make_runner(R"json("graphs": {"mix": {
    "params": {"scale": 1, "offset": 0, "mode": "plain"}, "inputs": {"z": {}, "a": {}, "more": {"optional": true}},
    "outputs": {"second": "$scale * (z - a) + $offset", "first": "$mode == 'plain'", "more": "more"}}},
    "nodes": {"named": {"op": "mix", "in": {"a": 1, "z": 5, "more": null}, "offset": "1 + 1", "mode": "offset"}})json");
  CHECK_CLOSE(fetch(runner, "[mix(5, 1), mix(5, 1, null, 2, 3), mix(a=5, z=1, scale=2), named]"),
              Numbers{4, 11, -8, 6});
  CHECK_CLOSE(fetch(runner, "[mix(5, 1).first, named.first, mix(5, 1, 7).more]"), Numbers{1, 0, 7});
  CHECK(!fetch(runner, "named.more"));
}

TEST_CASE("a local graph sees the names around its definition, and shadows them") {
  Runner runner = make_runner(R"json(
    "params": {"p": 100, "q": 1000}, "inputs": {"x": ["n"]}, "variables": {"w": {"init": 10.0}}, "nodes": {"k": 2},
    "graphs": {
      "sees": {"params": {"q": 0}, "inputs": {"x": {}}, "outputs": {"y": "x * k + w + $p + $q + n"}},
      "shadows": {"inputs": {"z": ["n"]}, "nodes": {"k": 5},
                  "graphs": {"tanh": {"outputs": {"y": "k"}}}, "outputs": {"y": "[sees(1), tanh(), n]"}}})json");
  CHECK_CLOSE(fetch(runner, "shadows([1, 2])", {{"x", counting({3})}}), Numbers{115, 5, 2});
}

TEST_CASE("a graph may call itself until a condition stops it") {
  CHECK_CLOSE(
      fetch(R"json("graphs": {"f": {"params": {"k": 0}, "outputs": {"y": "1 if $k == 0 else $k * f($k - 1)"}}})json",
            "f(10)"),
      Numbers{3628800});
}

TEST_CASE("a graph's variables belong to the calling node, and calling the node shares them") {
  Runner runner = make_runner("\"graphs\": {" + layer + R"json(,
      "pair": {"inputs": {"x": {}}, "nodes": {"low": {"op": "layer", "in": ["x"], "start": 2}}, "outputs": {"y": "low"}}},
    "nodes": {"one": {"op": "layer", "in": [[[1, 2, 3]]], "units": 1}, "two": {"op": "pair", "in": ["one"]}})json");
  CHECK_CLOSE(fetch(runner, "two"), Numbers{12, 12});
  CHECK(names_of(runner.variables()) == std::vector<std::string>{"one.w", "two.low.w"});
  runner.set_variable("one.w", floats({3, 1}, {1, 10, 100}));
  CHECK_CLOSE(fetch(runner, "one([[1, 0, 0], [0, 1, 1]])"), Numbers{1, 110});
  CHECK_CLOSE(fetch(runner, "two(one([[0, 1, 0]])) + two.low.w"), Numbers{22, 22});
  CHECK_CLOSE(fetch(runner, "gradient(one + one([[1, 1, 1]]), one.w)"), Numbers{2, 3, 4});
  CHECK(runner.variables().size() == 2);
  CHECK_ERROR(fetch(runner, "one([[1, 2]])"), "\"one.w\" has the shape [3, 1], but here the graph needs [2, 1]");
  CHECK_ERROR(fetch(runner, "layer([[1]])"), "must be the op of a node");
}

TEST_CASE("an attribute may name a graph, an op or a node") {
  const std::string graph = "\"graphs\": {" + layer + R"json(,
      "double": {"inputs": {"x": {}}, "outputs": {"y": "2 * x"}},
      "twice": {"params": {"f": null}, "inputs": {"x": {}}, "outputs": {"y": "$f($f(x))"}},
      "by_default": {"params": {"f": "double"}, "inputs": {"x": {}}, "outputs": {"y": "twice(x, f=$f)"}},
      "weights": {"params": {"layer": null}, "outputs": {"y": "sum($layer.w)"}}},
    "params": {"chosen": "square"}, "inputs": {"unfed": ["n", 2]},
    "nodes": {"net": {"op": "layer", "in": ["unfed"], "start": 3}, "fed": {"op": "layer", "in": [[[1]]]},
              "a": {"op": "twice", "in": [[[1, 0]]], "f": "net"}, "b": {"op": "by_default", "in": [3], "f": "square"}})json";
  CHECK_CLOSE(fetch(graph, "[twice(3, double), twice(3, f=$chosen), by_default(3), b]"), Numbers{12, 81, 12, 81});
  CHECK_CLOSE(fetch(graph, "a"), Numbers{18, 18});
  CHECK_CLOSE(fetch(graph, "weights(fed)"), Numbers{2});
  CHECK_ERROR(fetch(graph, "twice(3)"), "the attribute \"f\" must be given");
}

TEST_CASE("a repeated graph keeps one set of variables") {
  Runner runner = make_runner(R"json(
    "graphs": {"scale": {"inputs": {"x": ["d"]}, "variables": {"w": {"shape": ["d"], "init": 2}}, "outputs": {"x": "w * x"}},
               "copy": {"inputs": {"x": {}}, "variables": {"w": {"init": "x"}}, "outputs": {"x": "w * x"}}},
    "nodes": {"loop": {"op": "scale", "in": [[1.0, 3.0]], "repeat": 3}, "bad": {"op": "copy", "in": [1.0], "repeat": 2}})json");
  CHECK_CLOSE(fetch(runner, "[loop, gradient(loop, loop.w)]"), Numbers{8, 24, 12, 36});
  CHECK_ERROR(fetch(runner, "bad"), "an init cannot read what changes in a repeat");
}

TEST_CASE("imports are found beside their importer, see nothing of it, and are inlined in the graph as run") {
  const ScratchFolder folder;
  folder.write("parts/inner.json", R"({"gibbsflow": 1, "inputs": {"x": {}}, "outputs": {"y": "x + 1"}})");
  folder.write("parts/outer.json", R"json({"gibbsflow": 1, "import": {"inner": "inner.json"}, "params": {"k": 1},
                                       "inputs": {"x": {}}, "outputs": {"y": "$k * inner(x)"}})json");
  folder.write("peeks.json", R"({"gibbsflow": 1, "outputs": {"y": "secret"}})");
  const auto importing = [&](const std::string& file) {
    return Model::load(folder.write("main.json", R"json({"gibbsflow": 1, "nodes": {"secret": 2},
        "outputs": {"y": "part(secret, k=5)"}, "import": {"part": ")json" +
                                                     file + "\"}}"),
                       registry());
  };
  const Model model = importing("parts/outer.json");
  CHECK_CLOSE(make_runner(model).evaluate()["y"], Numbers{15});
  CHECK_CLOSE(make_runner(Model::parse(model.as_run().dump(), "elsewhere.json", registry())).evaluate()["y"],
              Numbers{15});
  CHECK_ERROR(importing("peeks.json"), "peeks.json:1:36: output \"y\": nothing is named \"secret\"");
  CHECK_ERROR(importing("main.json"), "imports itself");
  CHECK_ERROR(importing("absent.json"), "cannot import");
}

TEST_CASE("an op registered from C++ runs in tiles, in loops and under gradients") {
  const std::shared_ptr<Registry> extended = standard_registry();
  const Op scale{
      .name = "scale",
      .family = "Mine",
      .inputs = {{"x"}},
      .attributes = {{"by", 2}},
      .outputs = {"x"},
      .shape = [](const Node& node) { return std::vector{node.inputs[0].type()}; },
      .gradient = [](const Backward& back) { return back.node.graph->reapply(back.node, {back.gradient()}); },
      .rows = all_by_rows,
      .cpu =
          [](const Node& node, int64_t) {
            return Kernel{
                [by = node.attribute("by").number(), width = node.outputs[0].row_size()](const KernelCall& call) {
                  for (int64_t i = 0; i < call.rows * width; ++i)
                    call.output<float>()[i] = static_cast<float>(by * call.input<float>(0)[i]);
                }};
          }};
  extended->add(scale);
  CHECK_ERROR(extended->add(scale), "already an op named \"scale\"");
  CHECK_ERROR(extended->add({.name = "hollow", .family = "Mine"}), "needs a definition");
  Runner runner = make_runner(Model::parse(R"({"gibbsflow": 1, "inputs": {"x": {}},
      "nodes": {"y": {"op": "scale", "in": ["x"], "by": 3, "repeat": 2}}})",
                                           "test.json", extended));
  const Inputs inputs{{"x", counting({3001, 67})}};
  CHECK_CLOSE(fetch(runner, "y", inputs), compute("9 * x", inputs));
  CHECK_CLOSE(fetch(runner, "gradient(scale(y), x)", inputs), Numbers(3001 * 67, 18));
}

}  // namespace
}  // namespace gibbsflow::testing
