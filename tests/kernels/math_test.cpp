// The float32 functions of math-inl.h, reached through the interpreter.
#include <algorithm>
#include <bit>
#include <limits>

#include "gibbsflow/kernels/cpu/elementwise.h"
#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

using Limits = std::numeric_limits<float>;

// The edges, then a sweep over all bit patterns, then a finer one where the functions bend.
std::vector<float> arguments() {
  std::vector<float> xs;
  for (const float x : {0.f, 1.f, 1 - 0x1p-24f, 87.3f, 88.72f, 88.73f, 103.9f, 104.f, 200.f, Limits::denorm_min(),
                        Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    xs.insert(xs.end(), {x, -x});
  }
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 100'003) xs.push_back(std::bit_cast<float>(uint32_t(bits)));
  for (int i = -20'000; i <= 20'000; ++i) xs.push_back(float(i) * 0.000'97f);
  return xs;
}

double error_in_ulp(float found, double exact) {
  const auto rounded = float(exact);
  if (!std::isfinite(rounded) || !std::isfinite(found)) return identical(found, rounded) ? 0 : INFINITY;
  return std::abs(found - exact) / std::ldexp(1.0, std::max(std::ilogb(rounded), -126) - 23);
}

void check_function(Function function, double (*exact)(double)) {
  const std::vector<float> xs = arguments();
  const int64_t count = std::ssize(xs);
  on_each_instruction_set([&] {
    const cpu::Interpreter<float> interpreter({{count}, {{count}}, {{function, {0, -1, -1}}}, {1}});
    const AlignedArray<std::byte> scratch(interpreter.scratch_bytes());
    std::vector<float> ys(count);
    const void* input = xs.data();
    void* output = ys.data();
    interpreter.run(&input, &output, 0, count, scratch.data());

    double worst_error = 0;
    float worst_argument = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double error = error_in_ulp(ys[i], exact(xs[i]));
      if (error > worst_error) worst_error = error, worst_argument = xs[i];
    }
    CAPTURE(worst_argument);
    CHECK(worst_error < 4);
  });
}

TEST_CASE("exp is within 4 ulp") {
  check_function(Function::exp, [](double x) { return std::exp(x); });
}

TEST_CASE("log is within 4 ulp") {
  check_function(Function::log, [](double x) { return std::log(x); });
}

TEST_CASE("log1p is within 4 ulp") {
  check_function(Function::log1p, [](double x) { return std::log1p(x); });
}

TEST_CASE("sigmoid is within 4 ulp") {
  check_function(Function::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST_CASE("softplus is within 4 ulp") {
  check_function(Function::softplus, [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); });
}

TEST_CASE("tanh is within 4 ulp") {
  check_function(Function::tanh, [](double x) { return std::tanh(x); });
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
