// A program that embeds gibbsflow: it adds an op, trains on its own data, stops early, and reads the result.
#include <gibbsflow/gibbsflow.h>

#include <atomic>
#include <cmath>
#include <iostream>

using namespace gibbsflow;

// y = x ** 3, with a kernel and a gradient.
Op cube() {
  Op op{.name = "cube", .family = "Mine", .doc = "x ** 3", .inputs = {{"x"}}};
  op.shape = [](const Node& node) {
    if (node.inputs[0].dtype() != DType::float32) throw Error("x must be float32");
    return std::vector{node.inputs[0].type()};
  };
  op.rows = all_by_rows;
  op.cpu = [](const Node& node, int64_t /*max_rows*/) {
    return Kernel{[row_size = node.outputs[0].row_size()](const KernelCall& call) {
      const float* x = call.input<float>(0);
      for (int64_t i = 0; i < call.rows * row_size; ++i) call.output<float>()[i] = x[i] * x[i] * x[i];
    }};
  };
  op.gradient = [](const Backward& back) {
    Graph& graph = *back.node.graph;
    const Value slope = graph.call("multiply", {graph.literal(3), graph.call("square", {back.input(0)})});
    return Values{graph.call("multiply", {back.gradient(), slope})};
  };
  return op;
}

constexpr const char* graph_file = R"json({
  "gibbsflow": 1,
  "params": {"train": null, "epochs": 1},
  "data": {"train": {"x": "$train"}},
  "inputs": {"x": ["n"]},
  "variables": {"root": {"init": 1.0}},
  "nodes": {"loss": "mean((cube(root) - x) ** 2)"},
  "outputs": {"scaled": "x * root"},
  "stages": [{"name": "fit", "data": "train", "batch": 2, "epochs": "$epochs", "minimize": "loss",
              "optimizer": {"op": "sgd", "rate": 0.002}, "report": {"loss": "loss"}}]
})json";

int main() try {
  const std::shared_ptr<Registry> registry = standard_registry();
  registry->add(cube());
  Runner runner(Model::parse(graph_file, "example.json", registry).set("epochs", 1000), {.seed = 1, .threads = 2});

  std::vector<float> cases{8, 8, 8, 8};
  const Tensor x = Tensor::view({4}, std::span(cases));
  runner.set_data("train", {{"x", x}});
  std::atomic<bool> good_enough = false;
  const auto watch = [&](const Report& report) { good_enough = report.values[0].second < 1e-8; };
  runner.run_stage("fit", {.on_report = watch, .cancel = &good_enough});

  const double root = runner.variable("root").at(0), scaled = runner.evaluate({{"x", x}})["scaled"].at(0);
  std::cout << "The cube root of 8 is " << root << ", and 8 times that is " << scaled << "\n";
  return good_enough && std::abs(scaled - 16) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
