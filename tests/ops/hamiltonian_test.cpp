#include <cmath>

#include "tests/support/running.h"

namespace gibbsflow::testing {
namespace {

const std::string trajectory = R"json(
  "params": {"steps": 10},
  "inputs": {"q": {}, "p": {}},
  "graphs": {"quartic": {"inputs": {"x": {}}, "outputs": {"e": "sum(x ** 4 / 4 + x ** 2 / 2, axis=1)"}}},
  "nodes": {
    "end": {"op": "leapfrog_step", "in": ["q", "p", "1 / $steps"], "energy": "quartic", "repeat": "$steps"},
    "back": "end(end.position, -end.momentum)",
    "drift": "quartic(end.position) - quartic(q) + sum(end.momentum ** 2 - p ** 2, axis=1) / 2"})json";

Inputs start() { return {{"q", doubles({2, 2}, {1, -0.5, 0.25, 0})}, {"p", doubles({2, 2}, {0.5, 1, -1, 0.75})}}; }

TEST_CASE("leapfrog_step follows the scalar recurrence, in the position's precision") {
  Numbers q = numbers_of(start().at("q").tensor), p = numbers_of(start().at("p").tensor);
  for (size_t i = 0; i < q.size(); ++i) {
    for (int step = 0; step < 10; ++step) {
      p[i] -= 0.05 * (std::pow(q[i], 3) + q[i]);
      q[i] += 0.1 * p[i];
      p[i] -= 0.05 * (std::pow(q[i], 3) + q[i]);
    }
  }
  CHECK_CLOSE(fetch(trajectory, "end.position", start()), q, 64 * epsilon_of(DType::float64));
  CHECK_CLOSE(fetch(trajectory, "end.momentum", start()), p, 64 * epsilon_of(DType::float64));
}

TEST_CASE("leapfrog_step is reversible") {
  CHECK_CLOSE(fetch(trajectory, "back.position", start()), start().at("q").tensor, 128 * epsilon_of(DType::float64));
  CHECK_CLOSE(fetch(trajectory, "-back.momentum", start()), start().at("p").tensor, 128 * epsilon_of(DType::float64));
}

TEST_CASE("halving leapfrog's step quarters its error in energy") {
  const auto drift = [](int steps) {
    Runner runner = make_runner(model_of(trajectory).set("steps", steps));
    return fetch(runner, "drift", start()).at(0);
  };
  CHECK(drift(50) / drift(100) == doctest::Approx(4).epsilon(0.01));
}

TEST_CASE("a step size of one axis is per chain or per dimension, whichever fits") {
  const auto moved = [](const std::string& shape, const std::string& step_size) {
    return fetch(R"json("graphs": {"flat": {"inputs": {"x": {}}, "outputs": {"e": "0 * sum(x, axis=1)"}}})json",
                 "leapfrog_step(zeros(" + shape + "), ones(" + shape + "), " + step_size + ", energy=flat)");
  };
  CHECK_CLOSE(moved("[2, 3]", "[1, 2]"), Numbers{1, 1, 1, 2, 2, 2});
  CHECK_CLOSE(moved("[3, 2]", "[1, 2]"), Numbers{1, 2, 1, 2, 1, 2});
  CHECK_CLOSE(moved("[1, 1]", "[2]"), Numbers{2});
  CHECK_ERROR(moved("[2, 2]", "[1, 2]"), "step_size[:, None]");
  CHECK_CLOSE(moved("[2, 2]", "[1, 2][:, None]"), Numbers{1, 1, 2, 2});
  CHECK_CLOSE(moved("[2, 2]", "[1, 2][None]"), Numbers{1, 2, 1, 2});
  Runner square = make_runner(Model::load("hmc", registry()).set("chains", 2).set("warm_up", 1).set("steps", 1));
  CHECK(run_stages(square).size() == 2);
}

TEST_CASE("hmc_step gives a correlated Gaussian's moments, even with steps that are often rejected") {
  // The covariance is [[1, 0.8], [0.8, 1]], and the mean [1, -2].
  Runner runner = make_runner(R"json(
    "graphs": {"gaussian": {"inputs": {"x": ["n", 2]}, "nodes": {"d": "x - [1, -2]"},
                            "outputs": {"e": "sum(d @ [[1, -0.8], [-0.8, 1]] * d, axis=1) / 0.72"}}},
    "nodes": {"move": {"op": "hmc_step", "in": ["zeros([20000, 2])", 0.6],
                       "energy": "gaussian", "leapfrog_steps": 3, "repeat": 50},
              "d": "move.position - [1, -2]"})json");
  Tensors y =
      runner.evaluate({}, {"mean(d, axis=0)", "d.T @ d / len(d)", "mean(move.acceptance)", "mean(move.accepted)"});
  const double bound = 5 / std::sqrt(20000);
  CHECK_CLOSE(y["mean(d, axis=0)"], Numbers{0, 0}, bound);
  CHECK_CLOSE(y["d.T @ d / len(d)"], Numbers{1, 0.8, 0.8, 1}, std::sqrt(2) * bound);
  CHECK_CLOSE(y["mean(move.accepted)"], y["mean(move.acceptance)"], bound / 2);
  CHECK(y["mean(move.accepted)"].at(0) < 0.9);
}

}  // namespace
}  // namespace gibbsflow::testing
