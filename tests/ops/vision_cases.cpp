#include <cmath>

#include "tests/ops/conformance.h"
#include "tests/support/vision_reference.h"

namespace gibbsflow::testing {
namespace {

Tensor jarrett_stage(const Tensor& x, const Tensor& filters, const Tensor& gain, const Tensor& table) {
  const Tensor filtered = reference::filter_bank(x, filters, gain, {}, table);
  const Tensor rectified = tabulate(filtered.shape(), [&](const Index& i) { return std::abs(element(filtered, i)); });
  return reference::pool(reference::contrast_norm(rectified, 5), false, {4, 4}, {2, 2});
}

Tensor jarrett_input(const Tensor& x, int64_t longest, int64_t size) {
  const double scale = static_cast<double>(longest) / static_cast<double>(std::max(x.shape()[2], x.shape()[3]));
  const Tensor y = reference::resize(x, std::llround(scale * static_cast<double>(x.shape()[2])),
                                     std::llround(scale * static_cast<double>(x.shape()[3])));
  const int64_t area = y.type().row_size();
  for (int64_t n = 0; n < x.shape()[0]; ++n) {
    const std::span<double> image = y.values<double>().subspan(n * area, area);
    double mean = 0, variance = 0;
    for (const double pixel : image) mean += pixel / static_cast<double>(area);
    for (const double pixel : image) variance += std::pow(pixel - mean, 2) / static_cast<double>(area);
    for (double& pixel : image) pixel = (pixel - mean) / std::sqrt(variance);
  }
  return reference::crop_or_pad(reference::contrast_norm(y, 9, {}, 1), size, size);
}

}  // namespace

Cases vision_cases() {
  using namespace reference;
  const Operand x{"x"}, filters{"filters", -0.3, 0.3}, gain{"gain"}, bias{"bias"};
  const std::vector<std::vector<Shape>> images{
      {{1, 1, 5, 4}}, {{2, 3, 7, 17}}, {{1, 2, 16, 33}}, {{0, 2, 5, 5}}, {{37, 2, 13, 15}}};
  const std::string stage =
      R"({"op": "jarrett_stage", "in": ["x"], "maps": 5, "size": 3, "window": 5, "pool": 4, "stride": 2)";
  const Operand stage_filters{"filters", -0.3, 0.3, Operand::variable}, stage_gain{"gain", 0.5, 2, Operand::variable};
  Cases cases{
      {"filter_bank",
       "filter_bank(x, filters, activation='none')",
       {x, filters},
       {{{1, 1, 1, 1}, {1, 1, 1, 1}},
        {{2, 3, 7, 19}, {5, 3, 2, 3}},
        {{0, 1, 4, 4}, {2, 1, 3, 3}},
        {{1, 2, 24, 41}, {33, 2, 9, 9}},
        {{67, 3, 12, 13}, {7, 3, 5, 4}}},
       REFERENCE(filter_bank(in[0], in[1], {}, {}, {}, false))},
      {"filter_bank",
       "filter_bank(x, filters, gain, bias, table)",
       {x, filters, gain, bias, {"table", 0, 4, Operand::index}},
       {{{2, 4, 7, 19}, {5, 2, 3, 3}, {5}, {5}, {5, 2}}, {{41, 4, 11, 11}, {17, 3, 4, 4}, {17}, {17}, {17, 3}}},
       REFERENCE(filter_bank(in[0], in[1], in[2], in[3], in[4]))},
      {"contrast_norm", "contrast_norm(x)", {x}, images, REFERENCE(contrast_norm(in[0]))},
      {"contrast_norm",
       "contrast_norm(x, window=3, sigma=2, floor=1)",
       {x},
       images,
       REFERENCE(contrast_norm(in[0], 3, 2, 1))},
      {"pool", "pool(x, size=3, stride=[1, 2])", {x}, images, REFERENCE(pool(in[0], false, {3, 3}, {1, 2}))},
      {"pool", "pool(x, 'max', [2, 3])", {x}, images, REFERENCE(pool(in[0], true, {2, 3}, {2, 3}))},
      {"pool", "pool(x, 'max', 3, 1)", {x}, images, REFERENCE(pool(in[0], true, {3, 3}, {1, 1}))},
      {"resize", "resize(x, [6, 9])", {x}, images, REFERENCE(resize(in[0], 6, 9))},
      {"resize", "resize(x, longest=10)", {x}, {{{2, 1, 7, 20}}}, REFERENCE(resize(in[0], 4, 10))},
      {"crop_or_pad", "crop_or_pad(x, [8, 6])", {x}, images, REFERENCE(crop_or_pad(in[0], 8, 6))},
      {"jarrett_input",
       "jarrett_input(x, longest=15, size=13)",
       {x},
       {{{2, 1, 20, 31}}, {{1, 3, 9, 5}}},
       REFERENCE(jarrett_input(in[0], 15, 13))},
      {"jarrett_stage",
       stage + "}",
       {x, stage_filters, stage_gain},
       {{{3, 2, 12, 19}, {5, 2, 3, 3}, {5}}},
       REFERENCE(jarrett_stage(in[0], in[1], in[2], {}))},
      {"jarrett_stage",
       stage + R"(, "fan_in": 2})",
       {x, stage_filters, stage_gain, {"table", 1, 3.99, Operand::variable}},
       {{{3, 4, 12, 19}, {5, 2, 3, 3}, {5}, {5, 2}}},
       REFERENCE(jarrett_stage(in[0], in[1], in[2], in[3]))},
  };
  for (Case& each : cases) each.conditioning = 4;
  return cases;
}

}  // namespace gibbsflow::testing
