#include "gibbsflow/graph/data/picture.h"

#include <doctest/doctest.h>

#include <cmath>

#include "gibbsflow/graph/data/source.h"
#include "tests/support/error_message.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

Tensor draw(const Tensor& tiles, Contrast contrast) {
  const ScratchFolder folder;
  write_picture(folder / "grid.png", tiles, contrast);
  return open_source(folder / "grid.png", {.scale = 1, .colour = true})->read_case(0, DType::float32);
}

// The shades of two one-pixel tiles, each enlarged to 64 pixels within a border of 2.
std::pair<double, double> shades(float first, float second, Contrast contrast) {
  const Tensor picture = draw(Tensor::from<float>({2, 1}, {first, second}), contrast);
  REQUIRE(picture.shape() == Shape{3, 68, 134});
  CHECK(picture.at(2 * 134 + 66) == 64);
  return {picture.at(2 * 134 + 2), picture.at(65 * 134 + 131)};
}

TEST_CASE("pictures: contrast") {
  using Pair = std::pair<double, double>;
  CHECK(shades(0.2F, 1, Contrast::automatic) == Pair(51, 255));
  CHECK(shades(-1, 4, Contrast::automatic) == Pair(0, 255));
  CHECK(shades(-1, 4, Contrast::shared) == Pair(96, 255));
  CHECK(shades(0, 0, Contrast::each) == Pair(128, 128));
  CHECK(shades(-3, 9, Contrast::unit) == Pair(0, 255));
  CHECK(shades(NAN, INFINITY, Contrast::shared) == Pair(0, 255));
}

TEST_CASE("pictures: layout") {
  const auto size = [](const Shape& shape) { return draw(Tensor({DType::int64, shape}), Contrast::unit).shape(); };
  CHECK(size({5, 784}) == Shape{3, 2 * 58 + 2, 3 * 58 + 2});
  CHECK(size({1, 10}) == Shape{3, 3 * 16 + 4, 4 * 16 + 4});
  CHECK(size({2, 2, 70, 1}) == Shape{3, 2 * 72 + 2, 2 * 3 + 2});
  CHECK(size({2000, 1, 64}) == Shape{3, 32 * 3 + 2, 32 * 66 + 2});
  const Tensor colour = draw(Tensor::from<double>({1, 3, 1, 1}, {1, 0.2, 0}), Contrast::unit);
  for (int map = 0; map < 3; ++map) CHECK(colour.at((map * 68 + 30) * 68 + 30) == std::vector{255, 51, 0}[map]);
  CHECK_ERROR(size({7}), "not [7]");
  CHECK_ERROR(size({0, 4}), "not [0, 4]");
}

}  // namespace
}  // namespace gibbsflow::testing
