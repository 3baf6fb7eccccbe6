#include <fmt/core.h>

#include <cmath>

#include "tests/support/running.h"

namespace gibbsflow::testing {
namespace {

constexpr int steps = 8;

// Takes a value, its gradient, the step, and two numbers of state.
using Rule = void (*)(double& value, double gradient, int step, double& first, double& second);

// Two stages minimise sum(w^4) / 4, each from fresh state.
void check_optimizer(const std::string& optimizer, Rule rule) {
  Numbers wanted{1, -0.5, 0.25};
  for (double& w : wanted) {
    for (int stage = 0; stage < 2; ++stage) {
      double first = 0, second = 0;
      for (int step = 0; step < steps; ++step) rule(w, w * w * w, step, first, second);
    }
  }
  for (const DType dtype : {DType::float32, DType::float64}) {
    INFO(optimizer, " in ", to_string(dtype));
    const std::string stage = R"json("steps": 8, "minimize": "sum(w ** 4) / 4", "optimizer": )json" + optimizer + "}";
    Runner runner = make_runner(fmt::format(R"("variables": {{"w": {{"init": [1, -0.5, 0.25], "dtype": "{0}"}}}},
        "stages": [{{"name": "one", {1}, {{"name": "two", {1}])",
                                            to_string(dtype), stage));
    run_stages(runner);
    CHECK(runner.variables().size() == 1);
    CHECK(runner.variable("w").dtype() == dtype);
    CHECK_CLOSE(runner.variable("w"), wanted, 8 * steps * epsilon_of(dtype));
  }
}

TEST_CASE("sgd follows its scalar recurrence") {
  check_optimizer("null", [](double& w, double g, int, double&, double&) { w -= 0.01 * g; });
  check_optimizer(R"json({"rate": "0.25 * (1 - progress)"})json",
                  [](double& w, double g, int step, double&, double&) { w -= 0.25 * (steps - step) / steps * g; });
  check_optimizer(R"({"op": "sgd", "rate": 0.1, "momentum": 0.9, "weight_decay": 0.01})",
                  [](double& w, double g, int, double& velocity, double&) {
                    w += velocity = 0.9 * velocity - 0.1 * (g + 0.01 * w);
                  });
  check_optimizer(R"json({"rate": 0.1, "momentum": "where(step < 3, 0.5, 0.75)"})json",
                  [](double& w, double g, int step, double& velocity, double&) {
                    w += velocity = (step < 3 ? 0.5 : 0.75) * velocity - 0.1 * g;
                  });
}

TEST_CASE("adam follows its scalar recurrence") {
  check_optimizer(R"({"op": "adam", "rate": 0.02, "weight_decay": 0.1})", [](double& w, double gradient, int step,
                                                                             double& m, double& v) {
    const double g = gradient + 0.1 * w;
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    w -= 0.02 * m / (1 - std::pow(0.9, step + 1)) / (std::sqrt(v / (1 - std::pow(0.999, step + 1))) + 1e-8);
  });
}

}  // namespace
}  // namespace gibbsflow::testing
