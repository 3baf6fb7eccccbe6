#include "gibbsflow/kernels/cpu/correlate.h"

#include "image_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

struct Case {
  const char* name;
  cpu::Correlation correlation;
  bool has_table;
};

const Case cases[] = {
    {"one pixel", {1, 1, 1, {1, 1}, {1, 1}}, false},
    {"filters as large as the image", {3, 5, 3, {4, 6}, {4, 6}}, false},
    {"several bands, the last short", {1, 9, 1, {73, 63}, {3, 2}}, false},
    {"several bands through a table", {3, 2, 2, {49, 52}, {4, 3}}, true},
    {"rows longer than a band", {2, 2, 2, {4, 2100}, {3, 2}}, false},
    {"several groups, the last short", {23, 7, 23, {7, 9}, {2, 3}}, false},
    {"one by one, in several groups", {131, 3, 131, {3, 7}, {1, 1}}, false},
    {"a filter larger than a group", {2, 3, 2, {15, 19}, {12, 13}}, false},
    {"a sparse table", {6, 21, 3, {14, 14}, {5, 5}}, true},
    {"maps that repeat within a row", {2, 7, 5, {9, 21}, {2, 4}}, true},
    {"maps that nothing reads", {9, 3, 1, {6, 5}, {3, 1}}, true},
};

template <class T>
void check(const Case& test) {
  constexpr int64_t images = 2;
  cpu::Correlation c = test.correlation;
  const Shape x_shape{images, c.input_maps, c.input.rows, c.input.columns};
  const Shape filter_shape{c.output_maps, c.fan_in, c.filter.rows, c.filter.columns};
  const Shape y_shape{images, c.output_maps, c.output().rows, c.output().columns};
  const auto x = noise<T>(x_shape, 1), filters = noise<T>(filter_shape, 2), y_gradient = noise<T>(y_shape, 3);
  std::vector<int64_t> table(c.output_maps * c.fan_in);
  std::ranges::generate(table, [&, random = std::mt19937(c.input_maps)]() mutable { return random() % c.input_maps; });
  if (test.has_table) c.table = table.data();
  const Tensor wanted =
      reference::filter_bank(as_float64(x_shape, x), as_float64(filter_shape, filters), {}, {},
                             c.table ? Tensor::from({c.output_maps, c.fan_in}, table) : Tensor(), false);

  // Runs a kernel on all its maps, and checks that uneven ranges, the last first, give the same bits.
  const auto run = [&](auto kernel, const std::vector<T>& a, const std::vector<T>& b, int64_t maps,
                       const Shape& shape) {
    auto whole = unwritten<T>(shape), parts = whole;
    const AlignedArray<std::byte> scratch(cpu::correlation_scratch_bytes<T>(test.correlation));
    kernel(c, images, a.data(), b.data(), {0, maps}, whole.data(), scratch.data());
    for (int64_t end = maps, first = 0; end > 0; end = first) {
      first = end / 3;
      kernel(c, images, a.data(), b.data(), {first, end - first}, parts.data(), scratch.data());
    }
    CHECK(first_difference(whole, parts) == -1);
    return whole;
  };
  on_each_instruction_set([&] {
    const auto y = run(cpu::correlate<T>, x, filters, c.output_maps, y_shape);
    CHECK(largest_error(y, wanted) < 16);
    check_adjoint(x, y, y_gradient, run(cpu::correlate_input_gradient<T>, y_gradient, filters, c.input_maps, x_shape));
    check_adjoint(filters, y, y_gradient,
                  run(cpu::correlate_filter_gradient<T>, x, y_gradient, c.output_maps, filter_shape));
  });
}

TEST_CASE_TEMPLATE("correlation and its gradients are right, however their maps are split", T, float, double) {
  for (const Case& test : cases) {
    INFO(std::string(test.name));
    check<T>(test);
  }
}

TEST_CASE("a NaN reaches only the outputs whose filters cover it") {
  const std::vector<int64_t> table{0, 1};
  const cpu::Correlation c{2, 2, 1, {6, 7}, {2, 3}, table.data()};
  auto x = noise<float>({2, 2, 6, 7}, 1);
  x[2 * 7 + 6] = NAN;  // the end of a row of the first map of the first image
  const auto filters = noise<float>({2, 1, 2, 3}, 2);
  on_each_instruction_set([&] {
    auto y = unwritten<float>({2, 2, 5, 5});
    const AlignedArray<std::byte> scratch(cpu::correlation_scratch_bytes<float>(c));
    cpu::correlate(c, 2, x.data(), filters.data(), {0, 2}, y.data(), scratch.data());
    for (size_t i = 0; i < y.size(); ++i) CHECK(std::isnan(y[i]) == (i == 1 * 5 + 4 || i == 2 * 5 + 4));
  });
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
