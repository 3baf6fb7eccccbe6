#include "gibbsflow/kernels/cpu/pool.h"

#include "image_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

TEST_CASE_TEMPLATE("pooling and its gradients are right when windows overlap, touch or leave gaps", T, float, double) {
  constexpr int64_t planes = 7;
  for (const cpu::Pooling& pooling : {cpu::Pooling{{1, 1}, {1, 1}, {1, 1}},
                                      {{47, 53}, {10, 10}, {5, 5}},
                                      {{28, 29}, {2, 2}, {2, 2}},
                                      {{13, 17}, {2, 3}, {5, 4}},
                                      {{9, 35}, {3, 19}, {1, 1}},
                                      {{6, 5}, {6, 5}, {9, 1}},
                                      {{70, 33}, {1, 2}, {1, 3}}}) {
    const auto [input, size, stride] = pooling;
    const Shape x_shape{1, planes, input.rows, input.columns};
    const Shape y_shape{1, planes, pooling.output().rows, pooling.output().columns};
    INFO(to_string(x_shape));
    const auto x = noise<T>(x_shape, 1), y_gradient = noise<T>(y_shape, 2);
    for (const bool max : {false, true}) {
      const Tensor wanted =
          reference::pool(as_float64(x_shape, x), max, {size.rows, size.columns}, {stride.rows, stride.columns});
      on_each_instruction_set([&] {
        auto y = unwritten<T>(y_shape), x_gradient = unwritten<T>(x_shape);
        const AlignedArray<std::byte> scratch(cpu::pooling_scratch_bytes<T>(pooling));
        if (max) {
          cpu::max_pool(pooling, planes, x.data(), y.data(), scratch.data());
          cpu::max_pool_gradient(pooling, planes, x.data(), y_gradient.data(), x_gradient.data());
        } else {
          cpu::average_pool(pooling, planes, x.data(), y.data(), scratch.data());
          cpu::average_pool_gradient(pooling, planes, y_gradient.data(), x_gradient.data(), scratch.data());
        }
        CHECK(largest_error(y, wanted) <= (max ? 0 : 8));
        check_adjoint(x, y, y_gradient, x_gradient);
      });
    }
  }
}

TEST_CASE("a maximum passes NaN on from any place in its window") {
  const cpu::Pooling pooling{{2, 6}, {2, 3}, {2, 3}};
  on_each_instruction_set([&] {
    const AlignedArray<std::byte> scratch(cpu::pooling_scratch_bytes<float>(pooling));
    for (int place = 0; place < 12; ++place) {
      std::vector<float> x(12, -INFINITY), y(2);
      x[place] = NAN;
      cpu::max_pool(pooling, 1, x.data(), y.data(), scratch.data());
      CHECK(std::isnan(y[place % 6 / 3]));
      CHECK(y[1 - place % 6 / 3] == -INFINITY);
    }
  });
}

TEST_CASE("the gradient of a maximum goes to the first of equal values") {
  const std::vector<float> x{0, 5, 5, 5, 0, 5}, y_gradient{1, 2};
  auto x_gradient = unwritten<float>({6});
  cpu::max_pool_gradient({{2, 3}, {2, 2}, {1, 1}}, 1, x.data(), y_gradient.data(), x_gradient.data());
  CHECK(x_gradient == std::vector<float>{0, 3, 0, 0, 0, 0});
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
