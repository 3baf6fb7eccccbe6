#include "gibbsflow/kernels/cpu/contrast_norm.h"

#include <optional>

#include "image_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

struct Case {
  Shape shape;
  int64_t window;
  double sigma;
  std::optional<double> floor;

  template <class T>
  cpu::ContrastNorm<T> kernel() const {
    return {shape[1], {shape[2], shape[3]}, window, sigma, floor};
  }

  template <class T>
  std::vector<T> normalize(const std::vector<T>& x) const {
    auto y = unwritten<T>(shape);
    const AlignedArray<std::byte> scratch(kernel<T>().scratch_bytes());
    kernel<T>().normalize(shape[0], x.data(), y.data(), scratch.data());
    return y;
  }

  template <class T>
  std::vector<T> gradient(const std::vector<T>& x, const std::vector<T>& y_gradient) const {
    auto x_gradient = unwritten<T>(shape);
    const AlignedArray<std::byte> scratch(kernel<T>().scratch_bytes());
    kernel<T>().gradient(shape[0], x.data(), y_gradient.data(), x_gradient.data(), scratch.data());
    return x_gradient;
  }

  template <class T>
  Tensor wanted(const std::vector<T>& x) const {
    return reference::contrast_norm(as_float64(shape, x), window, sigma, floor);
  }
};

const Case cases[] = {
    {{2, 11, 7, 19}, 5, 1.25, {}}, {{1, 1, 23, 29}, 9, 2.25, {}}, {{2, 3, 3, 2}, 9, 2.25, {}},
    {{1, 2, 1, 37}, 3, 0.5, 0.55}, {{1, 4, 18, 1}, 7, 9, 0},      {{2, 5, 1, 1}, 1, 0.25, {}},
};

TEST_CASE_TEMPLATE("contrast normalisation loses no digits to a large mean", T, float, double) {
  for (const Case& test : cases) {
    INFO(to_string(test.shape));
    // Each offset is added exactly, and does not change the answer.
    auto x = noise<T>(test.shape, 1);
    for (T& value : x) value = std::round(value * 64) / 64;
    const Tensor wanted = test.wanted(x);
    for (const T offset : {0, 100'000}) {
      for (T& value : x) value += offset;
      on_each_instruction_set([&] { CHECK(largest_error(test.normalize(x), wanted) < 16); });
    }
  }
}

TEST_CASE("the gradient of contrast normalisation is exact, through the default floor too") {
  for (const Case& test : cases) {
    INFO(to_string(test.shape));
    const auto x = noise<float>(test.shape, 1), g = noise<float>(test.shape, 2);
    const std::vector<double> wide_x(x.begin(), x.end()), wide_g(g.begin(), g.end());
    const auto direction = noise<double>(test.shape, 3);
    const auto objective = [&](double step) {
      std::vector<double> moved = wide_x;
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
      return dot(test.normalize(moved), wide_g);
    };
    on_each_instruction_set([&] {
      const auto gradient = test.gradient(wide_x, wide_g);
      CHECK(dot(gradient, direction) == doctest::Approx((objective(1e-6) - objective(-1e-6)) / 2e-6).epsilon(1e-7));
      CHECK(largest_error(test.gradient(x, g), as_float64(test.shape, gradient)) < 32);
    });
  }
}

TEST_CASE_TEMPLATE("a constant case gives exact zeros and a finite gradient", T, float, double) {
  for (const Case& test : cases) {
    for (const T constant : {T(0), T(0.1), T(-12345.678), std::numeric_limits<T>::max()}) {
      const std::vector<T> x(element_count(test.shape), constant);
      on_each_instruction_set([&] {
        CHECK(test.normalize(x) == std::vector<T>(x.size()));
        CHECK(std::ranges::all_of(test.gradient(x, noise<T>(test.shape, 1)), [](T v) { return std::isfinite(v); }));
      });
    }
  }
}

TEST_CASE("a NaN spoils its own case, and under a fixed floor only what its windows reach") {
  for (const std::optional<double> floor : {std::optional<double>(), std::optional(0.5)}) {
    const Case pair{{2, 2, 9, 9}, 3, 1, floor}, single{{1, 2, 9, 9}, 3, 1, floor};
    auto x = noise<float>(pair.shape, 1);
    x[0] = NAN;
    on_each_instruction_set([&] {
      const auto y = pair.normalize(x);
      const auto middle = y.begin() + y.size() / 2;
      CHECK(std::count_if(y.begin(), middle, [](float v) { return std::isnan(v); }) == 2 * (floor ? 3 * 3 : 9 * 9));
      CHECK(std::vector(middle, y.end()) == single.normalize(std::vector(x.begin() + x.size() / 2, x.end())));
    });
  }
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
