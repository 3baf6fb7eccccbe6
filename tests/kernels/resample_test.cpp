#include "gibbsflow/kernels/cpu/resample.h"

#include "image_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

using cpu::AxisMap;

std::vector<float> resampled(const cpu::Resampling& resampling, int64_t planes, const std::vector<float>& x) {
  auto y = unwritten<float>({planes, resampling.rows.to(), resampling.columns.to()});
  const AlignedArray<std::byte> scratch(resampling.scratch_bytes());
  cpu::resample(resampling, planes, x.data(), y.data(), scratch.data());
  return y;
}

TEST_CASE("resizing, cropping and padding match their references, and their transposes are adjoint") {
  const Shape shape{1, 2, 11, 14};
  const auto x = noise<float>(shape, 1);
  for (const auto& [rows, columns] : {std::pair{11, 14}, {1, 1}, {4, 31}, {24, 9}}) {
    for (const bool resize : {false, true}) {
      const auto make = resize ? AxisMap::bilinear : AxisMap::centred;
      const cpu::Resampling forward{make(shape[2], rows), make(shape[3], columns)};
      const auto y = resampled(forward, 2, x), y_gradient = noise<float>({2, rows, columns}, 2);
      const auto naive = resize ? reference::resize : reference::crop_or_pad;
      CHECK(largest_error(y, naive(as_float64(shape, x), rows, columns)) <= (resize ? 1 : 0));
      check_adjoint(x, y, y_gradient,
                    resampled({forward.rows.transposed(), forward.columns.transposed()}, 2, y_gradient));
    }
  }
}

TEST_CASE("resizing gives Pillow's values") {
  // Image.fromarray(np.float32([[0, 10, 40, 20, 80]])).resize((columns, 1), Image.BILINEAR)
  for (const std::vector<double>& wanted :
       {std::vector<double>{14.090909, 43.18182}, {0.0, 5.714286, 18.571428, 40.0, 25.714285, 45.714287, 80.0}}) {
    const int64_t columns = wanted.size();
    const auto y = resampled({AxisMap::bilinear(1, 1), AxisMap::bilinear(5, columns)}, 1, {0, 10, 40, 20, 80});
    CHECK(largest_error(y, Tensor::from({columns}, wanted)) < 2);
  }
}

TEST_CASE("an odd column is cut or added at the right") {
  const auto fit = [](int64_t columns) {
    return resampled({AxisMap::centred(1, 1), AxisMap::centred(4, columns)}, 1, {1, 2, 3, 4});
  };
  CHECK(fit(1) == std::vector<float>{2});
  CHECK(fit(7) == std::vector<float>{0, 1, 2, 3, 4, 0, 0});
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
