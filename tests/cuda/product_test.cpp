// Each way that a product can run on the device.
#include <fmt/core.h>

#include "tests/cuda/devices.h"

namespace gibbsflow::testing {
namespace {

struct Both {
  Tensors device, cpu;
  std::string plan;
};

Both run_on_both(const std::string& keys, const std::vector<std::string>& names) {
  Runner device = on_device(model_of(keys), "cuda");
  Both both{device.evaluate({}, names), {}, device.describe_plan({}, names)};
  Runner cpu = on_device(model_of(keys), "cpu");
  for (const auto& [name, value] : device.variables()) cpu.set_variable(name, value);
  both.cpu = cpu.evaluate({}, names);
  return both;
}

std::string rbm_keys(int chains, int visible, int hidden, int sweeps) {
  return fmt::format(R"json("variables": {{
      "w": {{"shape": [{1}, {2}], "init": {{"normal": 0.1}}}}, "b": {{"shape": [{1}], "init": -1}},
      "c": {{"shape": [{2}], "init": {{"normal": 1}}}}, "start": {{"init": "uniform([{0}, {1}])"}}}},
    "nodes": {{"chain": {{"op": "gibbs_step", "in": ["start", "w", "b", "c"], "repeat": {3}}}}})json",
                     chains, visible, hidden, sweeps);
}

TEST_CASE("a few Gibbs chains run as one persistent kernel") {
  for (const auto& [chains, visible, hidden] :
       {std::array{1, 784, 500}, {5, 67, 33}, {2, 40, 4104}, {141, 36, 20}, {11, 784, 500}}) {
    const Both both = run_on_both(rbm_keys(chains, visible, hidden, 3), {"chain.v", "chain.h_mean"});
    INFO(both.plan);
    CHECK(mentions(both.plan, "a block:"));
    CHECK(!mentions(both.plan, ". repeat"));
    for (const auto& [name, wanted] : both.cpu) CHECK_CLOSE(both.device.at(name), wanted, 1e-5);
  }
}

TEST_CASE("many Gibbs chains run on tensor cores, to float32's accuracy") {
  const Both both = run_on_both(rbm_keys(401, 785, 501, 3), {"chain.v", "chain.h_mean"});
  INFO(both.plan);
  CHECK(mentions(both.plan, "bit_product"));
  for (const auto& [name, wanted] : both.cpu) CHECK(share_differing(both.device.at(name), wanted, 1e-5) < 0.01);

  const Both exact = run_on_both(rbm_keys(401, 785, 501, 1), {"bernoulli(start, fixed=true) @ w"});
  CHECK(mentions(exact.plan, "bit_product"));
  CHECK_CLOSE(exact.device.begin()->second, exact.cpu.begin()->second, 2e-5);
}

TEST_CASE("products and their epilogues match the CPU's in tiles, in blocks and through cuBLAS") {
  const std::string keys = R"json("variables": {
      "a": {"init": "normal([70, 45])"}, "b": {"init": "normal([70, 131])"}, "c": {"init": "normal([45, 131])"},
      "d": {"init": "normal([1100, 300])"}, "e": {"init": "normal([300, 70])"}})json";
  for (const auto& [formula, way] : {std::pair{"c - 0.1 * (a.T @ b - a.T @ tanh(b))", ", then"},
                                     {"tanh(tanh(a @ c) @ c.T) @ c", "a block:"},
                                     {"sigmoid(d.T @ d / 1000)", "cuBLAS"},
                                     {"float64(e.T) @ d.T", "cuBLAS"}}) {
    const Both both = run_on_both(keys, {formula});
    INFO(both.plan);
    CHECK(mentions(both.plan, "product"));
    CHECK(mentions(both.plan, way));
    CHECK_CLOSE(both.device.at(formula), both.cpu.at(formula), 3e-4);
  }
}

TEST_CASE("a loop may hold a product that every tile needs whole") {
  const Both both = run_on_both(R"json(
      "variables": {"start": {"init": "normal([20, 12])"}, "a": {"init": "normal([12, 4]) / 4"}, "b": {"init": "normal([4, 12]) / 4"}},
      "graphs": {"body": {"inputs": {"x": {}}, "outputs": {"x": "tanh(x @ (a / (1 + iteration) @ b))"}}},
      "nodes": {"y": {"op": "body", "in": ["start"], "repeat": 3}})json",
                                {"y"});
  CHECK_CLOSE(both.device.at("y"), both.cpu.at("y"), 1e-5);
}

TEST_CASE("tensor cores keep an infinite weight") {
  const std::string formula = "max(bernoulli(1 + x) @ log(p))";
  const Both both =
      run_on_both(R"json("variables": {"x": {"shape": [401, 785]}, "p": {"shape": [785, 501]}})json", {formula});
  CHECK(mentions(both.plan, "bit_product"));
  CHECK(both.device.at(formula).at(0) == -INFINITY);
}

TEST_CASE("a zero does not hide an infinite factor that a formula made") {
  const std::string keys = R"json("variables": {"x": {"shape": [2, 40]}, "p": {"shape": [40, 8]}})json";
  const Both both = run_on_both(keys, {"sum(isnan(bernoulli(x) @ log(p)), axis=1)"});
  CHECK_CLOSE(both.device.begin()->second, Numbers{8, 8});
}

}  // namespace
}  // namespace gibbsflow::testing
