#include "tests/graph/random_graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/support/running.h"

namespace gibbsflow::testing {
namespace {

// Of a float64 result: the roundings of a few thousand operations, magnified by gradients.
constexpr double relative_tolerance = 1e-10;

// The second run of a plan, after a run on other variables, so that anything stale would show.
Tensors run(const RandomGraph& graph, DType dtype, const RunnerOptions& options, std::vector<std::string> names = {}) {
  Runner runner = make_runner(graph.keys(dtype), options);
  const Inputs inputs(graph.inputs.begin(), graph.inputs.end());
  if (names.empty()) names = graph.outputs;
  Tensors results;
  const std::string fault = error_message([&] {
    runner.evaluate(inputs, names);
    for (const auto& [name, value] : graph.variables) runner.set_variable(name, value);
    results = runner.evaluate(inputs, names);
  });
  CHECK(fault == "(no error)");
  return results;
}

void check_close(const Tensors& found, const Tensors& wanted) {
  for (const auto& [name, value] : found) {
    INFO("output ", std::string(name));
    if (wanted.contains(name)) CHECK_CLOSE(value, wanted.at(name), relative_tolerance * (1 + largest_magnitude(value)));
  }
}

// Calls `test` on graphs that have these options but for the seed.
void for_each_graph(int count, RandomGraphOptions options,
                    const std::function<void(const RandomGraph&, RandomGraphOptions)>& test) {
  for (options.seed = 0; std::cmp_less(options.seed, trials(count)); ++options.seed) {
    if (!in_share()) continue;
    const RandomGraph graph(options);
    INFO("seed ", options.seed, ":\n", graph.keys(DType::float64));
    test(graph, options);
  }
}

TEST_CASE("random graphs give the same results optimised and unoptimised") {
  for (const bool large : {false, true}) {
    for_each_graph(large ? 20 : 200, {.large = large}, [](const RandomGraph& graph, RandomGraphOptions) {
      check_close(run(graph, DType::float64, {}), run(graph, DType::float64, {.threads = 1, .optimize = false}));
    });
  }
}

TEST_CASE("in float32, optimising random graphs costs no accuracy") {
  for_each_graph(60, {.smooth = true}, [](const RandomGraph& graph, RandomGraphOptions) {
    Tensors exact = run(graph, DType::float64, {}), plain = run(graph, DType::float32, {.optimize = false});
    for (const auto& [name, value] : run(graph, DType::float32, {})) {
      double plain_error = epsilon_of(DType::float32) * (1 + largest_magnitude(value));
      for (int64_t i = 0; i < value.size(); ++i) {
        plain_error = std::max(plain_error, std::abs(plain[name].at(i) - exact[name].at(i)));
      }
      CHECK_CLOSE(value, exact[name], 32 * plain_error);
    }
  });
}

TEST_CASE("random graphs give the same bits on 1, 2 and 7 threads") {
  for_each_graph(40, {.large = true}, [](const RandomGraph& graph, RandomGraphOptions options) {
    const DType dtype = options.seed % 4 == 0 ? DType::float64 : DType::float32;
    const Tensors alone = run(graph, dtype, {.threads = 1});
    for (const int threads : {2, 7}) CHECK(same_bits(run(graph, dtype, {.threads = threads}), alone));
  });
}

TEST_CASE("the repeats of random graphs equal chains of calls") {
  for (const bool large : {false, true}) {
    for_each_graph(large ? 10 : 150, {.large = large, .draws = false},
                   [](const RandomGraph& graph, RandomGraphOptions options) {
                     options.unrolled = true;
                     check_close(run(graph, DType::float64, {}), run(RandomGraph(options), DType::float64, {}));
                   });
  }
}

TEST_CASE("the gradients of random graphs match finite differences") {
  for_each_graph(100, {.smooth = true}, [](const RandomGraph& graph, RandomGraphOptions options) {
    constexpr double step = 1e-6;
    std::mt19937_64 random(~options.seed);
    RandomGraph above = graph, below = graph;
    double slope = 0, steepness = 1;
    for (const auto& [name, value] : graph.inputs) {
      const std::string formula = "gradient(sum(sin(" + graph.last_node + ")), " + name + ")";
      const Tensor direction = random_tensor(random, value.shape());
      const Tensor gradient = run(graph, DType::float64, {}, {formula})[formula];
      slope += dot(gradient, direction);
      steepness += dot(gradient, gradient);
      const auto up = (above.inputs[name] = value.clone()).values<double>();
      const auto down = (below.inputs[name] = value.clone()).values<double>();
      for (int64_t i = 0; i < value.size(); ++i) up[i] += step * direction.at(i), down[i] -= step * direction.at(i);
    }
    const auto objective = [](const RandomGraph& at) {
      return run(at, DType::float64, {}, {"sum(sin(" + at.last_node + "))"}).begin()->second.at(0);
    };
    CHECK(std::abs((objective(above) - objective(below)) / (2 * step) - slope) < step * steepness);
  });
}

}  // namespace
}  // namespace gibbsflow::testing
