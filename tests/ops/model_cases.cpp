#include <cmath>

#include "tests/ops/conformance.h"

namespace gibbsflow::testing {
namespace {

// The operands are v, w, b, c and perhaps h.
Tensor rbm_energy(const Arrays& in) {
  const Tensor field = multiply_matrices(in[0], in[1]);
  return tabulate({in[0].shape()[0]}, [&](const Index& n) {
    double energy = 0;
    for (int64_t i = 0; i < in[2].size(); ++i) energy -= element(in[0], {n[0], i}) * in[2].at(i);
    for (int64_t j = 0; j < in[3].size(); ++j) {
      const double input = element(field, {n[0], j}) + in[3].at(j);
      energy -= in.size() == 5 ? input * element(in[4], {n[0], j}) : std::log1p(std::exp(input));
    }
    return energy;
  });
}

Tensor hidden_means(const Arrays& in) {
  const Tensor field = multiply_matrices(in[0], in[1]);
  return tabulate(field.shape(),
                  [&](const Index& i) { return 1 / (1 + std::exp(-element(field, i) - in[3].at(i[1]))); });
}

// Three steps under the energy sum(cos(q)); each chain has a step size.
Tensor leapfrog(const Arrays& in, bool momentum) {
  return tabulate(in[0].shape(), [&](const Index& i) {
    double q = element(in[0], i), p = element(in[1], i);
    const double step = element(in[2], {i[0]});
    for (int repeat = 0; repeat < 3; ++repeat) {
      p += step / 2 * std::sin(q);
      q += step * p;
      p += step / 2 * std::sin(q);
    }
    return momentum ? p : q;
  });
}

}  // namespace

Cases model_cases() {
  const Operand v{"v", 0.01, 0.99}, bits{"v", 0, 1.5, Operand::whole}, w{"w", -1, 1}, b{"b"}, c{"c"};
  std::vector<std::vector<Shape>> machines, with_hidden;
  for (const Shape& n : std::vector<Shape>{{1, 1, 1}, {3, 17, 5}, {0, 4, 3}, {1, 130, 257}, {211, 67, 33}}) {
    machines.push_back({{n[0], n[1]}, {n[1], n[2]}, {n[1]}, {n[2]}});
    with_hidden.emplace_back(machines.back()).push_back({n[0], n[2]});
  }
  const std::vector<Operand> state{{"q"}, {"p"}, {"step_size", 0.1, 0.5}};
  const std::vector<std::vector<Shape>> chains{
      {{1, 1}, {1, 1}, {}}, {{5, 17}, {5, 17}, {5}}, {{3, 2, 4}, {3, 2, 4}, {3}}, {{1031, 19}, {1031, 19}, {}}};
  const std::string waves = R"json("graphs": {
    "waves": {"inputs": {"x": {}}, "outputs": {"e": "sum(reshape(cos(x), [len(x), -1]), axis=1)"}},
    "three": {"inputs": {"position": {}, "momentum": {}},
      "nodes": {"end": {"op": "leapfrog_step", "in": ["position", "momentum", "step_size"], "energy": "waves", "repeat": 3}},
      "outputs": {"position": "end.position", "momentum": "end.momentum"}}})json";
  return {
      {"rbm_energy", "rbm_energy(v, w, b, c)", {v, w, b, c}, machines, rbm_energy},
      {"rbm_energy", "rbm_energy(v, w, b, c, h)", {bits, w, b, c, {"h", 0.01, 0.99}}, with_hidden, rbm_energy},
      {"gibbs_step", "gibbs_step(v, w, b, c).h_mean", {v, w, b, c}, machines, hidden_means, Gradient::zero},
      {"gibbs_step", "gibbs_step(v, w, b, c, clamp=1).v", {v, w, b, c}, machines, REFERENCE(in[0]), Gradient::zero},
      {.op = "leapfrog_step",
       .formula = "leapfrog_step(three(q, p), q, 0, energy=waves)",
       .operands = state,
       .shapes = chains,
       .reference = REFERENCE(leapfrog(in, false)),
       .gradient = Gradient::zero,
       .keys = waves},
      {.op = "leapfrog_step",
       .formula = "three(q, p).momentum",
       .operands = state,
       .shapes = chains,
       .reference = REFERENCE(leapfrog(in, true)),
       .gradient = Gradient::zero,
       .keys = waves},
      // A trajectory that is not finite is rejected.
      {.op = "hmc_step",
       .formula = "hmc_step(q, inf * step_size, energy=waves, leapfrog_steps=2)",
       .operands = state,
       .shapes = chains,
       .reference = REFERENCE(in[0]),
       .gradient = Gradient::zero,
       .keys = waves},
  };
}

}  // namespace gibbsflow::testing
